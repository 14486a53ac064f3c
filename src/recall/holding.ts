import type { Item } from "./archive.ts";
import { type Kind, kindsOf, onlyNamesFile } from "./kinds.ts";
import { matchesIn } from "./match.ts";
import { textOf } from "./passage.ts";
import type { Query, Term } from "./query.ts";

/** Matches of a term within this many characters are one mention, so that saying a thing twice gains nothing. */
const SAME_MENTION = 150;

/** What an entry holds of a query. */
export interface Holding {
	item: Item;
	/** Its place on the branch. */
	index: number;
	length: number;
	terms: Term[];
	/** How often it mentions each of them. */
	mentions: number[];
	/** Those that the query asks for and the entry is of. */
	kinds: Kind[];
	/** The entry that it responds to, if that holds terms which it lacks. */
	antecedent: Holding | undefined;
}

/** What an entry holds of a query, or nothing if it is no match. */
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
	// "The user's first request" shares no word with its answer.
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
