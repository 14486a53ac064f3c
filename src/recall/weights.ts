import type { Item } from "./archive.ts";
import type { Weighted } from "./cluster.ts";
import { findMatch } from "./match.ts";
import { textOf } from "./passage.ts";
import type { Query, Term } from "./query.ts";

/** Terms in no more entries than this are equally rare. */
const FEW = 5;
/** What a term is worth to a result when it is in the call, as the path of a file is. */
const IN_CALL = 0.9;
/** What a term is worth far from the others. That is halved in an entry of `LONG` characters. */
const FAR = 0.5;
const LONG = 10000;
/** How steeply a whole score falls with the length of its entry. */
const BRIEF = 500;
const LENGTH_POWER = 0.03;
/** What a prompt gains when the query is about the user, and the newest or oldest entry when it asks for that. */
const PROMPT_BONUS = 0.6;
const END_BONUS = 0.4;
const X_USER = 1;
const X_REPLY = 1;
const X_CALL = 1;
const X_RECENT = 0;
const X_IDF = 1;
const X_TALK = 1;

/** An entry, and the terms that it holds. */
export interface Holding {
	item: Item;
	/** Its place on the branch. */
	index: number;
	length: number;
	inText: Term[];
	inCall: Term[];
}

export interface Weights {
	terms: Weighted[];
	/** By how much the entry's kind, age and length multiply its score. */
	factor: number;
}

export function holdingOf(item: Item, index: number, terms: Term[]): Holding | undefined {
	const heldBy = (text: string): Term[] => terms.filter((term) => findMatch(text, term));
	const text = textOf(item.passage);
	const inText = heldBy(text);
	if (inText.length === 0) return undefined;
	return { item, index, length: text.length, inText, inCall: item.origin ? heldBy(item.origin.call.opening) : [] };
}

/** A term weighs more the fewer entries hold it. Repeating it within an entry counts for nothing. */
export function weigher(query: Query, holdings: Holding[], entries: number): (holding: Holding) => Weights {
	const rarityAmong = (some: Holding[]): Map<Term, number> => {
		const count = (term: Term): number => some.filter(({ inText }) => inText.includes(term)).length;
		return new Map(query.terms.map((term) => [term, Math.log(1 + entries / Math.max(FEW, count(term))) ** X_IDF]));
	};
	// A word that fills the logs may still single out a prompt, so output does not make it common in talk.
	const [inAll, inTalk] = [rarityAmong(holdings), rarityAmong(holdings.filter(({ item }) => isTalk(item)))];

	return ({ item, index, length, inText, inCall }) => {
		const rarity = isTalk(item) && X_TALK > 0.5 ? inTalk : inAll;
		const terms = [...new Set([...inText, ...inCall])].map((term) => ({
			term,
			weight: term.share * (rarity.get(term) ?? 0),
			floor: inCall.includes(term) ? IN_CALL : FAR / (1 + length / LONG),
		}));
		let factor = Math.max(1, length / BRIEF) ** -LENGTH_POWER;
		if (query.wantsPrompt && item.message.role === "user") factor *= 1 + PROMPT_BONUS;
		if (item.message.role === "user") factor *= X_USER;
		if (item.message.role === "assistant")
			factor *= item.message.content.some((p) => p.type === "text") ? X_REPLY : X_CALL;
		if (!query.wantsEnd) factor *= 1 + (X_RECENT * index) / entries;
		if (query.wantsEnd) factor *= 1 + (END_BONUS * (query.wantsEnd === "newest" ? index : entries - index)) / entries;
		return { terms, factor };
	};
}

function isTalk({ message }: Item): boolean {
	return message.role !== "toolResult" && message.role !== "bashExecution";
}
