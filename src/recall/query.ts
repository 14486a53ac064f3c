import { stem } from "porter2";
import type { Kind } from "./kinds.ts";

/** Something to look for: a word, a path or a symbol as it was typed, or a part of one. */
export interface Term {
	/** A sticky pattern for the beginning of any form of the term, in upper or lower case. */
	pattern: RegExp;
	/** Its first character, as `initialAt` gives it. Comparing this first is faster than trying `pattern`. */
	initial: number;
	/** Set for an English word, to tell its other forms from words that merely start alike. */
	stem: string | undefined;
	/** How much it counts, before its rarity is known. */
	share: number;
	/** The word of the query that it stands for, unless that word only says what kind of text is wanted. */
	word: string | undefined;
}

export interface Query {
	terms: Term[];
	/** The kinds of entry that it asks for. */
	kinds: Kind[];
	/** Set if it asks for the first or the last time that something happened. */
	end: "oldest" | "newest" | undefined;
}

/** These bound the work that a pasted page of text can cause. */
const MOST_TERMS = 32;
const LONGEST_WORD = 200;

/** The weight of a word in `LABELS`. Other words weigh 1. */
const LABEL_SHARE = 0.2;

const wordSet = (words: string): Set<string> => new Set(words.split(/\s+/));

const FILLERS = wordSet(
	`a about actual actually after again against all also an and another any are as at be because been before but by can
	could did do does each every for from get got had has have how i if in instead into is it its just many me much my
	not of on one only or other our out rather same should so some than that the their them then there these they this
	those to up us used vs was we went were what when where whether which who whose why will with would you your`,
);
const ABOUT_USER = wordSet("user users ask asked said say says told wanted wants requested instructions preference");
const ASKS_FOR: [Kind, Set<string>][] = [
	["prompt", ABOUT_USER],
	["error", wordSet("error errors fail fails failed failing failure crash crashed exception broke broken wrong")],
	["command", wordSet("command commands ran run shell one-liner")],
	["reason", wordSet("why reason reasons cause decide decided decision explanation rationale")],
];
const OLDEST = wordSet("first original originally initial initially earliest");
const NEWEST = wordSet("last latest final finally current currently newest now recent");
/** Words that usually describe the wanted text, and do not occur in it. */
const LABELS = wordSet(
	`agreed code command comment constraint decide decided decision defined definition earlier exact implementation
	instruction mentioned output previous reason requirement requirements result results rule rules value want`,
).union(ABOUT_USER.union(OLDEST).union(NEWEST));

const UNSPACED = "[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}ー]";
const IS_UNSPACED = new RegExp(UNSPACED, "u");
/** A run of a script without spaces, one part of a camelCase identifier, a word, or a number. */
const PART = new RegExp(
	`${UNSPACED}+|\\p{Lu}+(?!\\p{Ll})|\\p{Lu}?[[\\p{L}\\p{M}]--\\p{Lu}--${UNSPACED}]+|\\p{N}+`,
	"gv",
);

export function parseQuery(text: string): Query {
	const all = text.match(/[^\s，。？、]+/g)?.map((word) => unquoted(word.slice(0, LONGEST_WORD))) ?? [];
	const telling = all.filter((word) => !FILLERS.has(word.toLowerCase()));
	const words = telling.length > 0 ? telling : all;

	const terms = new Map<string, Term>();
	const add = (literal: string, share: number, word?: string): void => {
		const form = formOf(literal);
		if (terms.size < MOST_TERMS)
			terms.getOrInsert(form.stem ?? literal.toLowerCase(), {
				pattern: form.pattern,
				stem: form.stem,
				initial: initialAt(literal, 0),
				share,
				word,
			});
	};
	for (const word of words) {
		if (LABELS.has(word.toLowerCase())) add(word, LABEL_SHARE);
		else add(word, 1, word);
	}
	for (const part of words.flatMap(partsOf)) add(part, 1);

	const said = new Set(all.map((word) => word.toLowerCase()));
	const kinds = ASKS_FOR.flatMap(([kind, cues]) => (said.isDisjointFrom(cues) ? [] : [kind]));
	const end = !said.isDisjointFrom(NEWEST) ? "newest" : !said.isDisjointFrom(OLDEST) ? "oldest" : undefined;
	return { terms: [...terms.values()], kinds, end };
}

/** A number that is the same for a letter in either case. All characters beyond ASCII share one. */
export function initialAt(text: string, at: number): number {
	return Math.min(text.charCodeAt(at) | 0x20, 0x80);
}

/** Drops the quotes and the punctuation of a sentence, unless the word is nothing else. */
function unquoted(word: string): string {
	return /[\p{L}\p{N}]/u.test(word) ? word.replace(/^["'`“‘(]+|(?:['’]s)?["'`”’,.;:?!]*$/g, "") : word;
}

function partsOf(word: string): string[] {
	return (word.match(PART) ?? []).flatMap((part) => {
		if (!IS_UNSPACED.test(part)) return part.length > 1 && !FILLERS.has(part.toLowerCase()) ? [part] : [];
		// Overlapping pairs find the words of such a script without a dictionary.
		const characters = [...part];
		return characters.slice(1).map((second, index) => characters[index] + second);
	});
}

function formOf(literal: string): Pick<Term, "pattern" | "stem"> {
	if (/^[a-z]$/i.test(literal)) return { pattern: new RegExp(`(?<![a-z])${literal}(?![a-z])`, "yi"), stem: undefined };
	if (!/^(?:[A-Za-z][a-z]{2,}|[A-Z]{3,}s?)$/.test(literal)) {
		return { pattern: new RegExp(RegExp.escape(literal), "yi"), stem: undefined };
	}
	const word = literal.toLowerCase();
	const root = stem(word);
	// A stem is not always how its forms begin: "tri" stands for "try", "use" for "using", and "die" for "dying".
	const start = root.replace(/i$/, "[iy]").replace(/e$/, "(?:e|ing)");
	return { pattern: new RegExp(new RegExp(start).test(word) ? start : `${start}|${word}`, "yi"), stem: root };
}
