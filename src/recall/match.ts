import { stem } from "porter2";
import type { Span } from "../clip.ts";
import type { Term } from "./query.ts";

/** Matches where a word, a hump of an identifier or a number goes on. */
const CONTINUES = /(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z](?![a-z])|(?<=\d)\d/y;
/** No English ending is longer. */
const ENDING = /(?<=[A-Z]{2})[A-Z]{1,12}(?![a-z])|[a-z]{0,12}/y;
/** A term this short is inside too many words to mean anything there. */
const SHORT = 3;
/** What a longer one is worth there. */
const STARTS_WORD = 0.7;
const INSIDE_WORD = 0.5;

export interface Match extends Span {
	term: Term;
	/** 1 for the word itself or another form of it, and less inside a longer word. */
	worth: number;
}

/** The first match of a term at or after a position. */
export function findMatch(text: string, term: Term, from = 0): Match | undefined {
	const { pattern } = term;
	pattern.lastIndex = from;
	for (let found = pattern.exec(text); found; found = pattern.exec(text)) {
		const start = found.index;
		const isWordStart = !continues(text, start);
		const isShort = found[0].length <= SHORT;
		if (isShort && !isWordStart) continue;
		let end = pattern.lastIndex;
		if (term.stem) {
			ENDING.lastIndex = end;
			end += ENDING.exec(text)?.[0].length ?? 0;
		}
		const isWordEnd = term.stem ? stem(text.slice(start, end).toLowerCase()) === term.stem : !continues(text, end);
		if (isWordStart && isWordEnd) return { term, start, end, worth: 1 };
		if (!isShort) return { term, start, end, worth: isWordStart ? STARTS_WORD : INSIDE_WORD };
	}
	return undefined;
}

function continues(text: string, at: number): boolean {
	CONTINUES.lastIndex = at;
	return CONTINUES.test(text);
}

/** Every match of these terms, from left to right. It holds one for each term at a time, however long the text is. */
export function* matchesIn(text: string, terms: Term[]): Generator<Match> {
	const upcoming = terms.flatMap((term) => findMatch(text, term) ?? []);
	while (upcoming.length > 0) {
		const match = upcoming.reduce((first, other) => (other.start < first.start ? other : first));
		yield match;
		const next = findMatch(text, match.term, match.end);
		if (next) upcoming[upcoming.indexOf(match)] = next;
		else upcoming.splice(upcoming.indexOf(match), 1);
	}
}
