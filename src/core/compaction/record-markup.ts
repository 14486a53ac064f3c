import { spanAt } from "../../clip.ts";
import type { PastPrompt } from "./past-prompts.ts";

export const RECORD_TAG = "history-record";
export const RECALL_TOOL = "recall_history";

/** A prompt as a saved record has it. */
export interface Quote {
	id: string;
	isInjected: boolean;
	body: string;
}

/** What takes the place of each quote that may no longer be sent, by entry id. */
export type Revision = ReadonlyMap<string, string>;

/** A prompt that has been edited or redacted may be somewhat longer than it was. */
const MIN_REQUOTE_BYTES = 1000;
/** `spanAt` looks back a quarter of this many bytes for the start of a word. */
const WORD_SEARCH_BYTES = 256;
/** The `<` of one of our tags, or of the closing tag in which Pi wraps a summary. */
const TAG_START = /<(?=\/?(?:history-record|past-prompt|gap|quoted-earlier)[\s>/]|\/summary>)/g;

const QUOTE = /<past-prompt entry="([^"]+)"([^>\n]*)>\n(.*?)\n<\/past-prompt>\n/gs;
/** Where a long prompt was cut, by this release or by an older one. */
const CUT = /\n<gap characters="\d+"\/>\n| ?… \[clipped; the entry has the rest\]$/;

/** One prompt of a record. If it is longer than `maxBytes`, its middle is left out. */
export function quote(prompt: Pick<PastPrompt, "id" | "text" | "images" | "isInjected">, maxBytes: number): string {
	const { id, text, images, isInjected } = prompt;
	const attributes = `${isInjected ? ' from="extension"' : ""}${images > 0 ? ` images-not-shown="${images}"` : ""}`;
	const body = Buffer.byteLength(text) > maxBytes ? withoutMiddle(text, maxBytes) : asText(text);
	return `<past-prompt entry="${id}"${attributes}>\n${body}\n</past-prompt>`;
}

/** The tag that marks missing prompts, with their number and size. */
export function gap(prompts: readonly Pick<PastPrompt, "text">[]): string {
	return `<gap prompts="${prompts.length}" characters="${prompts.reduce((sum, { text }) => sum + text.length, 0)}"/>`;
}

export function findQuotes(text: string): Quote[] {
	return [...text.matchAll(QUOTE)].map(([, id = "", attributes = "", body = ""]) => ({
		id,
		isInjected: attributes.includes("from="),
		body,
	}));
}

/** The replacement for a quote, or `undefined` if it still matches its prompt. A withdrawn prompt is replaced by "". */
export function requote(
	{ id, isInjected, body }: Quote,
	prompt: Pick<PastPrompt, "text" | "images"> | undefined,
	isWithheld: boolean,
): string | undefined {
	if (!prompt) return "";
	if (isWithheld) return gap([prompt]);
	// Escapes are undone before comparing, because releases differ in which tags they escape.
	const [text = "", beginning = "", end] = [prompt.text, ...body.split(CUT)].map((part) =>
		part.toWellFormed().replaceAll("<\\", "<"),
	);
	const isTrue =
		end === undefined ? text === beginning : text.trimStart().startsWith(beginning.trimStart()) && text.endsWith(end);
	const maxBytes = Math.max(Buffer.byteLength(body), MIN_REQUOTE_BYTES);
	return isTrue ? undefined : quote({ ...prompt, id, isInjected }, maxBytes).toWellFormed();
}

export function withRevision(record: string, revision: Revision): string {
	return record.replace(QUOTE, (whole, id: string) => {
		const replacement = revision.get(id);
		return replacement === undefined ? whole : replacement && `${replacement}\n`;
	});
}

/** Whether the record in a summary holds the whole of a prompt. */
export function isInRecord(summary: string, prompt: string): boolean {
	return summary.includes(`">\n${asText(prompt)}\n</past-prompt>`);
}

/** Escapes our tags in a prompt's text, so that it can neither close nor imitate one. */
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
