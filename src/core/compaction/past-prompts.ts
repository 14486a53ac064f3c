import { contentText, type UserMessage } from "@earendil-works/pi-ai";
import { parseSkillBlock } from "@earendil-works/pi-coding-agent";
import type { Step } from "../../storage/branch.ts";

/** A message in the user's role, as the record may quote it. */
export interface PastPrompt {
	id: string;
	/** The text as it was sent to the model. */
	sent: string;
	/** The text as it was typed: a skill appears as its command, not its contents. */
	text: string;
	images: number;
	/** The name and location of the skill that it invoked. */
	skill: string | undefined;
	/** An extension sent it. */
	isInjected: boolean;
	/** Another extension keeps it from the model, so the record shows only a gap of its size. */
	isWithheld: boolean;
	/** No message in the user's role came after it. */
	isLast: boolean;
}

interface Provenance {
	withheldIds?: ReadonlySet<string> | undefined;
	injectedIds?: ReadonlySet<string> | undefined;
}

/** A prompt of nothing but assent. "No" and "stop" are not listed, since they can take back the previous prompt. */
const ASSENT =
	/^(?:(?:continue|go on|go ahead|carry on|keep going|proceed|do it|yes|yeah|yep|ok|okay|sure|please|thanks|thank you|ja|oui|sí|sim|да|weiter|继续|好的|好|是的|はい|続けて|네|계속) ?)*$|^[a-z\d]$/u;
const MAX_ASSENT_LENGTH = 40;

/** The prompts that are worth recording, oldest first. A repeated one is listed where it was last typed. */
export function listPrompts(history: readonly Step[], { withheldIds, injectedIds }: Provenance): PastPrompt[] {
	const lastId = history.findLast(({ message }) => message.role === "user")?.id;
	const prompts = new Map<string, PastPrompt>();
	for (const { id, message } of history) {
		if (message.role !== "user") continue;
		const prompt = {
			id,
			...readPrompt(message),
			isInjected: injectedIds?.has(id) ?? false,
			isWithheld: withheldIds?.has(id) ?? false,
			isLast: id === lastId,
		};
		if (prompt.images === 0 && saysNothingAlone(prompt.text)) continue;
		// The same words with a different image are not a repeat.
		const key = prompt.images > 0 || prompt.isWithheld ? id : `${prompt.isInjected} ${prompt.text}`;
		prompts.delete(key);
		prompts.set(key, prompt);
	}
	return [...prompts.values()];
}

export function readPrompt({ content }: UserMessage): Pick<PastPrompt, "sent" | "text" | "images" | "skill"> {
	const sent = contentText(content);
	const skill = parseSkillBlock(sent);
	return {
		sent,
		text: skill ? `/skill:${skill.name} ${skill.userMessage ?? ""}`.trim() : sent,
		images: typeof content === "string" ? 0 : content.filter(({ type }) => type === "image").length,
		skill: skill ? `${skill.name} (${skill.location})` : undefined,
	};
}

function saysNothingAlone(text: string): boolean {
	const trimmed = text.trim().toLowerCase();
	return trimmed.length <= MAX_ASSENT_LENGTH && ASSENT.test(trimmed.replace(/[\p{P}\s]+/gu, " ").trim());
}
