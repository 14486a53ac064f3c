import { stem } from "porter2";

/** Something to look for: a word, a path or a symbol as it was typed, or a part of one. */
export interface Term {
	/** Finds it in any case, with any English ending, and inside longer words. */
	pattern: RegExp;
	/** Set for an English word, to tell its other forms from words that merely start alike. */
	stem: string | undefined;
	/** How much it counts, before its rarity is known. */
	share: number;
	/** The word of the query that it stands for, unless that word only says what kind of text is wanted. */
	word: string | undefined;
	/** The term before it in the query. The two count for more where the text has them side by side too. */
	follows: Term | undefined;
}

/** What the user typed, what a failed tool printed, and what the model said in its own words. */
export type Kind = "prompt" | "error" | "reason";

export interface Query {
	terms: Term[];
	/** The kinds of entry that it asks for. */
	kinds: Set<Kind>;
	/** Set if it asks for the first or the last time that something happened. */
	end: "oldest" | "newest" | undefined;
}

/** These bound the work that a pasted page of text can cause. */
const MOST_TERMS = 32;
const LONGEST_WORD = 200;

/** How much a part of a name or a path counts, and a word of `LABELS`, where another word counts 1. */
const PART_SHARE = 0.7;
const LABEL_SHARE = 0.3;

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
	["reason", wordSet("why reason reasons cause decide decided decision explanation rationale")],
];
const OLDEST = wordSet("first original originally initial initially earliest");
const NEWEST = wordSet("last latest final finally current currently newest now recent");
/** Words that more often say what kind of text is wanted than quote it. */
const LABELS = wordSet(
	`agreed code command comment constraint decide decided decision defined definition earlier exact implementation
	instruction mentioned output previous reason requirement requirements result results rule rules value want`,
).union(ABOUT_USER.union(OLDEST).union(NEWEST));

const UNSPACED = "[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}ー]";
const IS_UNSPACED = new RegExp(UNSPACED, "u");
/** A run of a script without spaces, one hump of an identifier, a word, or a number. */
const PART = new RegExp(
	`${UNSPACED}+|\\p{Lu}+(?!\\p{Ll})|\\p{Lu}?[[\\p{L}\\p{M}]--\\p{Lu}--${UNSPACED}]+|\\p{N}+`,
	"gv",
);

export function parseQuery(text: string): Query {
	const all = text.match(/[^\s，。？、]+/g)?.map((word) => unquoted(word.slice(0, LONGEST_WORD))) ?? [];
	const telling = all.filter((word) => !FILLERS.has(word.toLowerCase()));
	const words = telling.length > 0 ? telling : all;

	const terms = new Map<string, Term>();
	const add = (literal: string, fields: Pick<Term, "share" | "word" | "follows">): Term | undefined => {
		const form = formOf(literal);
		const key = form.stem ?? literal.toLowerCase();
		return terms.size < MOST_TERMS ? terms.getOrInsert(key, { ...form, ...fields }) : undefined;
	};
	let follows: Term | undefined;
	for (const word of words) {
		const isLabel = LABELS.has(word.toLowerCase());
		follows = add(word, { share: isLabel ? LABEL_SHARE : 1, word: isLabel ? undefined : word, follows });
	}
	for (const word of words) {
		follows = undefined;
		for (const part of partsOf(word)) follows = add(part, { share: PART_SHARE, word: undefined, follows });
	}

	const said = new Set(all.map((word) => word.toLowerCase()));
	const kinds = new Set(ASKS_FOR.flatMap(([kind, cues]) => (said.isDisjointFrom(cues) ? [] : [kind])));
	const end = !said.isDisjointFrom(NEWEST) ? "newest" : !said.isDisjointFrom(OLDEST) ? "oldest" : undefined;
	return { terms: [...terms.values()], kinds, end };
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
	if (/^[a-z]$/i.test(literal)) return { pattern: new RegExp(`(?<![a-z])${literal}(?![a-z])`, "gi"), stem: undefined };
	if (!/^(?:[A-Za-z][a-z]{2,}|[A-Z]{3,}s?)$/.test(literal)) {
		return { pattern: new RegExp(RegExp.escape(literal), "gi"), stem: undefined };
	}
	const word = literal.toLowerCase();
	const root = stem(word);
	// A stem is not always how its forms begin: "tri" stands for "try", "use" for "using", and "die" for "dying".
	const start = root.replace(/i$/, "[iy]").replace(/e$/, "(?:e|ing)");
	return { pattern: new RegExp(new RegExp(start).test(word) ? start : `${start}|${word}`, "gi"), stem: root };
}
