import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage, type Message } from "@earendil-works/pi-ai";
import { convertToLlm, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Branch, isFinishedReply, stepsOf } from "../../storage/branch.ts";
import { stringsOf } from "../../strings.ts";

/** Enough of an image to tell it from another. */
const IMAGE_MARK_LENGTH = 256;
/** How many strings of wire format, such as roles and ids, usually lie between two texts. */
const USUAL_GAP = 16;

/** What a request for the branch must hold if nothing is hidden. Each list travels in order. */
interface Expected {
	texts: string[];
	images: string[];
	/** A section that was updated mid-conversation travels out of order, so each is a list of its own. */
	sections: string[][];
}

/** Notices when another extension keeps part of the branch from the model. */
export class HiddenTextWatch {
	#expected: Expected = { texts: [], images: [], sections: [] };
	#leaf: SessionEntry | undefined;
	#skipsKept = false;

	/**
	 * Comparing with the strings of the payload catches an edit in any hook, in any wire format. `skipsKept` is for a
	 * request from which we ourselves dropped the tail that an imported checkpoint covers.
	 */
	isAnythingHidden(branch: Branch, sent: string[], skipsKept: boolean, sendsImages: boolean): boolean {
		const { texts, images, sections } = this.#expect(branch, skipsKept);
		return ![texts, sendsImages ? images : [], ...sections].every((list) => appearInOrder(list, sent));
	}

	/** Most turns only add messages, so the branch is projected afresh only after something else. */
	#expect(branch: Branch, skipsKept: boolean): Expected {
		const known = this.#leaf && skipsKept === this.#skipsKept ? branch.entries.lastIndexOf(this.#leaf) : -1;
		const added = branch.entries.slice(known + 1);
		this.#leaf = branch.entries.at(-1);
		this.#skipsKept = skipsKept;
		if (known >= 0 && added.every(leavesThePastAlone)) {
			add(
				this.#expected,
				stepsOf({ entries: added, compaction: undefined }).map((step) => step.message),
			);
			return this.#expected;
		}

		// We ourselves may have replaced the summary, if it is a placeholder.
		const steps = stepsOf(branch).filter(
			({ message, kept }) => message.role !== "compactionSummary" && !(kept && skipsKept),
		);
		const messages = steps.map((step) => step.message);
		const system = getCurrentSystemMessage(messages);
		const sections = stringsOf([system?.content, system?.sections]).map((section) => [section]);
		this.#expected = { texts: [], images: [], sections };
		add(this.#expected, messages);
		return this.#expected;
	}
}

function leavesThePastAlone(entry: SessionEntry): boolean {
	if (entry.type === "message") return entry.message.role !== "system";
	return entry.type !== "compaction" && entry.type !== "context_edit";
}

function add({ texts, images }: Expected, messages: AgentMessage[]): void {
	for (const { content } of convertToLlm(messages).filter(isSentAsConversation)) {
		for (const part of typeof content === "string" ? [{ type: "text", text: content } as const] : content) {
			if (part.type === "text") texts.push(part.text);
			else if (part.type === "toolCall") stringsOf(part.arguments, texts);
			else if (part.type === "image") images.push(part.data.slice(0, IMAGE_MARK_LENGTH));
		}
	}
}

function isSentAsConversation(message: Message): boolean {
	return message.role === "assistant" ? isFinishedReply(message) : message.role !== "system";
}

/** One pass over both lists. A text that was sent unchanged is matched by a plain comparison. */
function appearInOrder(texts: string[], sent: string[]): boolean {
	let position = 0;
	return texts.every((text) => {
		for (let ahead = position; ahead < sent.length && ahead < position + USUAL_GAP; ahead++) {
			if (sent[ahead] !== text) continue;
			position = ahead;
			return true;
		}
		if (!/\S/.test(text)) return true;
		const isHere = (form: string): boolean => sent[position]?.includes(form) ?? false;
		// Pi drops lone surrogates, and some formats carry tool arguments as JSON text.
		const plain = text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, "");
		let escaped: string | undefined;
		for (; position < sent.length; position++) {
			if (isHere(plain)) return true;
			escaped ??= JSON.stringify(text).slice(1, -1);
			if (isHere(escaped)) return true;
		}
		return false;
	});
}
