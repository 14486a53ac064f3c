/** Something to look for: a word, a path or a symbol as it was typed, a part of one, or two neighbouring words. */
export interface Term {
	pattern: RegExp;
	/** Every match contains all of these. */
	literals: string[];
	/** How much it counts, before its rarity is known. */
	share: number;
	/** The word of the query that it stands for, if it stands for a whole one. */
	word: string | undefined;
}

/** These bound the work that a pasted page of text can cause. */
const MOST_TERMS = 48;
const LONGEST_WORD = 200;

const PART_SHARE = 0.5;
const PAIR_SHARE = 0.3;
const LABEL_SHARE = 0.3;

const FILLERS = new Set(
	`a about an and any are as at be been by can could did do does for from had has have how i in into is it its me my
	of on or our should so that the their there these they this those to us was we were what when where which who why
	will with would you your`.split(/\s+/),
);

/** Words that more often say what kind of text is wanted than quote it. */
const LABELS = new Set(
	`agreed asked code command comment config constraint decide decided decision defined definition docs earlier
	implementation instruction instructions log logs mentioned original output preference previous requirement
	requirements result rule rules said setting told user value`.split(/\s+/),
);

const UNSPACED = "[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}ー]";
const IS_UNSPACED = new RegExp(UNSPACED, "u");
/** A run of a script without spaces, one hump of an identifier, a word, or a number. */
const PART = new RegExp(
	`${UNSPACED}+|\\p{Lu}+(?!\\p{Ll})|\\p{Lu}?[[\\p{L}\\p{M}]--\\p{Lu}--${UNSPACED}]+|\\p{N}+`,
	"gv",
);

export function termsOf(query: string): Term[] {
	const all = query.match(/[^\s，。？、]+/g)?.map((word) => unquoted(word.slice(0, LONGEST_WORD))) ?? [];
	const telling = all.filter((word) => !FILLERS.has(word.toLowerCase()));
	const words = telling.length > 0 ? telling : all;

	const terms = new Map<string, Term>();
	const add = (literals: string[], share: number, word?: string): void => {
		const source = literals.map(escaped).join("\\w{0,4}\\W{0,3}");
		const key = source.toLowerCase();
		if (terms.size >= MOST_TERMS || terms.has(key)) return;
		terms.set(key, { pattern: new RegExp(source, "gi"), literals, share, word });
	};
	for (const word of words) add([stem(word)], LABELS.has(word.toLowerCase()) ? LABEL_SHARE : 1, word);
	for (const word of words) for (const part of partsOf(word)) add([stem(part)], PART_SHARE);
	const quoted = words.filter((word) => !LABELS.has(word.toLowerCase()));
	quoted.forEach((word, index) => {
		const next = quoted[index + 1];
		if (next) add([stem(word), stem(next)], PAIR_SHARE);
	});
	return [...terms.values()];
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

/** Terms match inside words, so dropping an English ending is enough to find the other forms. */
function stem(word: string): string {
	return /^([A-Za-z][a-z]{3,}?)(?:ility|ments?|ions?|ing|ie[sd]|ed|es|(?<!s)s|le|e|y)$/.exec(word)?.[1] ?? word;
}

function escaped(literal: string): string {
	return literal.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}
