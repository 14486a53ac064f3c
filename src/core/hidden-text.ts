import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage, type Message } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { isFinishedReply } from "../storage/branch.ts";

/** Enough of an image to tell it from another. */
const IMAGE_MARK_LENGTH = 256;

/** Every string in a JSON value, in order. */
export function stringsOf(value: unknown, strings: string[] = []): string[] {
	if (typeof value === "string") strings.push(value);
	else if (Array.isArray(value)) for (const item of value) stringsOf(item, strings);
	else if (typeof value === "object" && value) for (const key in value) stringsOf(Reflect.get(value, key), strings);
	return strings;
}

/**
 * Whether something on the branch is missing from the strings of the payload that was sent for it. Comparing with the
 * payload catches an edit in any hook, in any wire format.
 */
export function isAnythingHidden(messages: AgentMessage[], sent: string[], imagesAreSent: boolean): boolean {
	const transcript = convertToLlm(messages);
	const system = getCurrentSystemMessage(transcript);
	const sections = stringsOf([system?.content, system?.sections]);
	const conversation = transcript.flatMap((message) => textsOf(message, imagesAreSent));
	// A section that was updated mid-conversation travels out of order.
	return !appearInOrder(conversation, sent) || !sections.every((section) => appearInOrder([section], sent));
}

function textsOf(message: Message, imagesAreSent: boolean): string[] {
	if (message.role === "system" || (message.role === "assistant" && !isFinishedReply(message))) return [];
	if (typeof message.content === "string") return [message.content];
	const parts = message.content;
	// Providers put a message's images after its text.
	return [
		...parts.flatMap((part) =>
			part.type === "text" ? part.text : part.type === "toolCall" ? stringsOf(part.arguments) : [],
		),
		...parts.flatMap((part) => (part.type === "image" && imagesAreSent ? part.data.slice(0, IMAGE_MARK_LENGTH) : [])),
	];
}

/** One pass over both lists. A text that was sent unchanged is matched by a plain comparison. */
function appearInOrder(texts: string[], sent: string[]): boolean {
	let position = 0;
	return texts.every((text) => {
		for (let ahead = position; ahead < sent.length && ahead < position + 16; ahead++) {
			if (sent[ahead] !== text) continue;
			position = ahead;
			return true;
		}
		if (!/\S/.test(text)) return true;
		// Pi drops lone surrogates, and some formats carry tool arguments as JSON text.
		const forms = [text.replace(/\p{Surrogate}/gu, ""), JSON.stringify(text).slice(1, -1)];
		while (position < sent.length && !forms.some((form) => sent[position]?.includes(form))) position++;
		return position < sent.length;
	});
}
