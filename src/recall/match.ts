import { stem } from "porter2";
import type { Span } from "../clip.ts";
import { initialAt, type Term } from "./query.ts";

/** Matches at a position that is inside a word, a number or one part of a camelCase identifier. */
const CONTINUES = /(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z](?![a-z])|(?<=\d)\d/y;
/** The ending that may follow a word's stem. No English one is longer than 12 letters. */
const ENDING = /(?<=[A-Z]{2})[A-Z]{1,12}(?![a-z])|[a-z]{0,12}/y;
/** A term of up to this length occurs inside too many words, so it counts only as a whole word. */
const SHORT = 3;
/** What a longer term is worth inside another word. */
const INSIDE_WORD = 0.5;

export interface Match extends Span {
	term: Term;
	/** 1 for the word itself or another form of it, and less inside a longer word. */
	worth: number;
}

/** One pattern for all of a query's terms reads a text twice as fast as one for each. */
const patterns = new WeakMap<Term[], RegExp>();

/** The matches of these terms from left to right, one at a time. Those of one term are at least `gap` characters apart. */
export function* matchesIn(text: string, terms: Term[], gap = 0): Generator<Match> {
	if (terms.length === 0) return;
	const any = patterns.getOrInsertComputed(terms, anyOf);
	const earliest = terms.map(() => 0);
	for (let start = startOf(text, any, 0); start >= 0; start = startOf(text, any, start + 1)) {
		const initial = initialAt(text, start);
		for (let at = 0; at < terms.length; at++) {
			const term = terms[at];
			const match = term?.initial === initial && start >= (earliest[at] ?? 0) && matchAt(text, term, start);
			if (!match) continue;
			earliest[at] = match.end + gap;
			yield match;
		}
	}
}

function anyOf(terms: Term[]): RegExp {
	return new RegExp(terms.map(({ pattern }) => pattern.source).join("|"), "gi");
}

function matchAt(text: string, term: Term, start: number): Match | undefined {
	let end = endOf(text, term.pattern, start);
	if (end < 0) return undefined;
	const isShort = end - start <= SHORT;
	if (continues(text, start)) return isShort ? undefined : { term, start, end, worth: INSIDE_WORD };

	if (term.stem) end = endOf(text, ENDING, end);
	const isWord = term.stem ? isFormOf(term.stem, text.slice(start, end)) : !continues(text, end);
	if (isWord) return { term, start, end, worth: 1 };
	return isShort ? undefined : { term, start, end, worth: INSIDE_WORD };
}

function isFormOf(root: string, word: string): boolean {
	return word === root || stem(word.toLowerCase()) === root;
}

function continues(text: string, at: number): boolean {
	return endOf(text, CONTINUES, at) >= 0;
}

/** Where a global pattern's next match from this position starts, or -1. */
function startOf(text: string, pattern: RegExp, from: number): number {
	pattern.lastIndex = from;
	return pattern.exec(text)?.index ?? -1;
}

/** Where a sticky pattern's match at this position ends, or -1. */
function endOf(text: string, pattern: RegExp, at: number): number {
	pattern.lastIndex = at;
	return pattern.test(text) ? pattern.lastIndex : -1;
}
