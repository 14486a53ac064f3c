import type { Item } from "./archive.ts";
import { type Kind, kindsOf, onlyNamesFile } from "./kinds.ts";
import { matchesIn } from "./match.ts";
import { textOf } from "./passage.ts";
import type { Query, Term } from "./query.ts";

/** Matches of a term within this many characters are one mention, so that saying a thing twice gains nothing. */
const SAME_MENTION = 150;

/** Which of a query's terms an entry contains, and how often. */
export interface Holding {
	item: Item;
	/** The entry's position on the branch. */
	index: number;
	length: number;
	terms: Term[];
	/** How often the entry mentions each of `terms`. */
	mentions: number[];
	/** The kinds that the query asks for and that this entry belongs to. */
	kinds: Kind[];
	/** The entry that this one responds to, if it contains terms that this one lacks. */
	antecedent: Holding | undefined;
}

/** `undefined` if the entry does not match. */
export function holdingOf(query: Query, item: Item, index: number, antecedent?: Holding): Holding | undefined {
	const text = textOf(item.passage);
	const matches = [matchesIn(text, query.terms, SAME_MENTION)];
	if (item.origin && !onlyNamesFile(item)) matches.push(matchesIn(item.origin.call.opening, query.terms, Infinity));
	const terms: Term[] = [];
	const mentions: number[] = [];
	for (const some of matches) {
		for (const { term, worth } of some) {
			if (!terms.includes(term)) terms.push(term);
			const at = terms.indexOf(term);
			mentions[at] = (mentions[at] ?? 0) + worth;
		}
	}
	// A query about the user, such as "the user's first request", may share no word with the prompt that it means.
	if (terms.length === 0 && !(item.message.role === "user" && query.kinds.includes("prompt"))) return undefined;

	const kinds = kindsOf(item, text, query.kinds);
	const adds = antecedent?.terms.some((term) => !terms.includes(term));
	return { item, index, length: text.length, terms, mentions, kinds, antecedent: adds ? antecedent : undefined };
}

/** The entries that match. A prompt responds to the reply just before it, and a reply to the latest prompt. */
export function holdingsOf(query: Query, items: Item[]): Holding[] {
	const holdings: Holding[] = [];
	let prompt: Holding | undefined;
	let reply: Holding | undefined;
	for (const [index, item] of items.entries()) {
		const { role } = item.message;
		const holding = holdingOf(query, item, index, role === "user" ? reply : role === "assistant" ? prompt : undefined);
		if (holding) holdings.push(holding);
		if (role === "user") prompt = holding;
		reply = role === "assistant" ? holding : undefined;
	}
	return holdings;
}

/** The terms at the start of an entry's calls, or of the call that it answers, where the path or the command is. */
export function termsInCall({ terms }: Query, item: Item): Set<Term> {
	const calls = item.origin && !onlyNamesFile(item) ? [item.origin.call] : item.passage.calls;
	return new Set(calls.flatMap(({ opening }) => Array.from(matchesIn(opening, terms), ({ term }) => term)));
}
