/** Text is cut between words, because a redactor would not recognise half of a secret. */
const WHITESPACE = /\s/;
/** Where text has no spaces, as in minified code or Chinese, it is cut at these. None occurs in an API key. */
const PUNCTUATION = /[,;"'(){}<>，。；、]/;
/** Two adjacent characters that could both belong to one API key. */
const KEY_PAIR = /[\w+/=.~-]{2}/;

/** Sizes are in UTF-8 bytes, which follow tokens across scripts far better than characters do. */
export const BYTES_PER_TOKEN = 4;

/** The last place in (`after`, `position`] where a word starts. */
function boundaryBefore(text: string, position: number, after: number): number {
	for (const separator of [WHITESPACE, PUNCTUATION]) {
		for (let place = position; place > after; place--) {
			if (place === 0 || separator.test(text.charAt(place - 1))) return place;
		}
	}
	const splitsCharacter = (text.codePointAt(position - 1) ?? 0) > 0xffff;
	return splitsCharacter ? position - 1 : position;
}

/** The place about `bytes` before `position`, or the start of the text. */
export function stepBack(text: string, position: number, bytes: number): number {
	const before = text.slice(Math.max(0, position - bytes), position);
	const characters = (bytes * before.length) / Math.max(1, Buffer.byteLength(before));
	return Math.max(0, position - Math.floor(characters));
}

export interface Span {
	start: number;
	end: number;
}

/** About `bytes` of text, from the start of the word at `position`. It always reaches past that position. */
export function spanAt(text: string, position: number, bytes: number): Span {
	const start = boundaryBefore(text, position, stepBack(text, position, Math.floor(bytes / 4)) - 1);
	const limit = start + new TextEncoder().encodeInto(text.slice(start, start + bytes), new Uint8Array(bytes)).read;
	return { start, end: limit >= text.length ? text.length : boundaryBefore(text, limit, position) };
}

/** The text of `spanAt`, with an ellipsis wherever something was left out. An API key is never shown in part. */
export function excerpt(text: string, position: number, bytes: number): string {
	let { start, end } = spanAt(text, position, bytes);
	const isInsideKey = (place: number): boolean => place > 0 && KEY_PAIR.test(text.slice(place - 1, place + 1));
	while (start < end && isInsideKey(start)) start++;
	while (end > start && isInsideKey(end)) end--;
	return [start > 0 && "…", text.slice(start, end).trim(), end < text.length && "…"].filter(Boolean).join(" ");
}
