import { spanAt } from "../../clip.ts";
import type { PastPrompt } from "./past-prompts.ts";

export const RECORD_TAG = "history-record";

/** A quarter of this is searched for the start of a word. */
const WORD_SEARCH_BYTES = 256;
/** Our tags, and the end of the one in which Pi wraps a summary. */
const TAG_START = /<(?=\/?(?:history-record|past-prompt|gap|quoted-earlier)[\s>/]|\/summary>)/g;

/** One prompt of a record. If it is longer than `maxBytes`, its middle is left out. */
export function quote(prompt: Pick<PastPrompt, "id" | "text" | "images" | "isInjected">, maxBytes: number): string {
	const { id, text, images, isInjected } = prompt;
	const attributes = `${isInjected ? ' from="extension"' : ""}${images > 0 ? ` images-not-shown="${images}"` : ""}`;
	const body = Buffer.byteLength(text) > maxBytes ? withoutMiddle(text, maxBytes) : asText(text);
	return `<past-prompt entry="${id}"${attributes}>\n${body}\n</past-prompt>`;
}

/** Stands for prompts that are missing. */
export function gap(prompts: readonly Pick<PastPrompt, "text">[]): string {
	return `<gap prompts="${prompts.length}" characters="${prompts.reduce((sum, { text }) => sum + text.length, 0)}"/>`;
}

/** Whether the record in a summary holds the whole of a prompt. */
export function isInRecord(summary: string, prompt: string): boolean {
	return summary.includes(`">\n${asText(prompt)}\n</past-prompt>`);
}

/** A prompt that quotes a tag must neither end one nor pass for one. */
export function asText(text: string): string {
	return text.replace(TAG_START, "<\\");
}

function withoutMiddle(text: string, maxBytes: number): string {
	const half = Math.max(1, Math.floor(maxBytes / 2));
	const wordAt = (position: number): number => spanAt(text, position, WORD_SEARCH_BYTES).start;
	const beginning = text.slice(0, wordAt(Buffer.from(text.slice(0, half)).subarray(0, half).toString().length));
	const end = text.slice(wordAt(text.length - Buffer.from(text.slice(-half)).subarray(-half).toString().length));
	const missing = text.length - beginning.length - end.length;
	return missing > 0 ? `${asText(beginning)}\n<gap characters="${missing}"/>\n${asText(end)}` : asText(text);
}
