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

export interface Query {
	terms: Term[];
	/** It asks what the user said. */
	wantsPrompt: boolean;
	/** It asks for the first or the last time that something happened. */
	wantsEnd: "oldest" | "newest" | undefined;
}

/** These bound the work that a pasted page of text can cause. */
const MOST_TERMS = 32;
const LONGEST_WORD = 200;

const PART_SHARE = 0.5;
const LABEL_SHARE = 0.3;
const X_PARTPOW = 0;

const wordSet = (words: string): Set<string> => new Set(words.split(/\s+/));

const FILLERS = wordSet(
	`a about after an and any are as at be been before by can could did do does for from had has have how i in into is it
	its many me much my of on or our should so that the their there these they this those to us vs was we were what when
	where whether which who why will with would you your`,
);
const ABOUT_USER = wordSet(
	"user users asked said say says told wanted wants requested instruction instructions preference",
);
const ABOUT_OLDEST = wordSet("first original originally initial initially earliest");
const ABOUT_NEWEST = wordSet("last latest final current currently newest recent");
/** Words that more often say what kind of text is wanted than quote it. */
const LABELS = wordSet(
	`agreed ask code command comment constraint decide decided decision defined definition earlier exact implementation
	mentioned output previous reason requirement requirements result results rule rules value want`,
)
	.union(ABOUT_USER)
	.union(ABOUT_OLDEST)
	.union(ABOUT_NEWEST);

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
		const parts = partsOf(word);
		for (const part of parts)
			follows = add(part, { share: PART_SHARE / parts.length ** X_PARTPOW, word: undefined, follows });
	}

	const mentions = (topic: Set<string>): boolean => words.some((word) => topic.has(word.toLowerCase()));
	const wantsEnd = mentions(ABOUT_NEWEST) ? "newest" : mentions(ABOUT_OLDEST) ? "oldest" : undefined;
	return { terms: [...terms.values()], wantsPrompt: mentions(ABOUT_USER), wantsEnd };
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
