import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Item } from "./archive.ts";
import type { Weighted } from "./cluster.ts";
import { findMatch } from "./match.ts";
import { type Call, textOf } from "./passage.ts";
import type { Kind, Query, Term } from "./query.ts";

/** Terms in no more entries than this are equally rare. */
const FEW = 5;
/** Below 1, since the rarest word of a question is often one that describes the answer and is not in it. */
const RARITY_POWER = 0.6;
/** What a term is worth at the start of a call, where the path or the command is, to that call and to its result. */
const IN_CALL = 0.9;
/** What a term is worth far from the others. That is halved in an entry of `LONG` characters. */
const FAR = 0.3;
const LONG = 3000;
/** A long text has more chances to match, so its score falls gently from this many characters on. */
const BRIEF = 200;
const LENGTH_POWER = 0.06;
/** What an entry gains for being of a kind that the query asks for, and at most for lying at the end that it asks for. */
const KIND_BONUS: Record<Kind, number> = { prompt: 0.8, error: 0.5, reason: 0.25 };
const END_BONUS = 0.6;
/** "The user's first request" shares no word with its answer, so being a prompt is worth about one rare word. */
const PROMPT_SCORE = 2;

/** An entry, and the terms that it holds. */
export interface Holding {
	item: Item;
	/** Its place on the branch. */
	index: number;
	length: number;
	terms: Term[];
	/** Those of them that are at the start of its call. */
	inCall: Term[];
}

/** An entry scores `factor` times the sum of `base` and its best cluster of `terms`. */
export interface Weights {
	terms: Weighted[];
	base: number;
	factor: number;
}

/** Returns a function that finds what an entry holds of a query, or nothing if it is no match. */
export function finder(query: Query): (item: Item, index: number) => Holding | undefined {
	const inCalls = new Map<Call, Term[]>();
	const heldBy = (call: Call): Term[] =>
		inCalls.getOrInsertComputed(call, () => query.terms.filter((term) => findMatch(call.opening, term)));

	return (item, index) => {
		const text = textOf(item.passage);
		const inCall = item.origin ? heldBy(item.origin.call) : item.passage.calls.flatMap(heldBy);
		const terms = query.terms.filter((term) => inCall.includes(term) || findMatch(text, term));
		return terms.length > 0 || baseOf(item, query) > 0
			? { item, index, length: text.length, terms, inCall }
			: undefined;
	};
}

/** A term weighs more the fewer entries hold it. Repeating it within an entry counts for nothing. */
export function weigher(query: Query, holdings: Holding[], entries: number): (holding: Holding) => Weights {
	const rarityAmong = (some: Holding[]): Map<Term, number> => {
		const counts = new Map<Term, number>();
		for (const { terms } of some) for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
		const rarityOf = (term: Term): number => Math.log(1 + entries / Math.max(FEW, counts.get(term) ?? 0));
		return new Map(query.terms.map((term) => [term, rarityOf(term) ** RARITY_POWER]));
	};
	// A word that fills the logs may still single out a prompt, so output does not make it common elsewhere.
	const inAll = rarityAmong(holdings);
	const inWritten = rarityAmong(holdings.filter(({ item }) => !isOutput(item.message)));

	return ({ item, index, length, terms: held, inCall }) => {
		const rarity = isOutput(item.message) ? inAll : inWritten;
		const terms = held.map((term) => ({
			term,
			weight: term.share * (rarity.get(term) ?? 0),
			floor: inCall.includes(term) ? IN_CALL : FAR / (1 + length / LONG),
		}));
		let factor = Math.max(1, length / BRIEF) ** -LENGTH_POWER;
		const kind = kindOf(item.message);
		if (kind && query.kinds.has(kind)) factor *= 1 + KIND_BONUS[kind];
		if (query.end) factor *= 1 + (END_BONUS * (query.end === "newest" ? index : entries - index)) / entries;
		return { terms, base: baseOf(item, query), factor };
	};
}

function baseOf({ message }: Item, { kinds }: Query): number {
	return message.role === "user" && kinds.has("prompt") ? PROMPT_SCORE : 0;
}

function kindOf(message: AgentMessage): Kind | undefined {
	if (message.role === "user") return "prompt";
	if (message.role === "assistant") return message.content.some(({ type }) => type === "text") ? "reason" : undefined;
	const hasFailed =
		message.role === "bashExecution" ? message.exitCode : message.role === "toolResult" && message.isError;
	return hasFailed ? "error" : undefined;
}

function isOutput({ role }: AgentMessage): boolean {
	return role === "toolResult" || role === "bashExecution";
}
