import type { Item } from "./archive.ts";
import { bestCluster } from "./cluster.ts";
import { textOf } from "./passage.ts";
import type { Term } from "./query.ts";
import { bitsOf, mayHold } from "./sieve.ts";

/** What a term is worth to a result when it is only in the call, as the path of a file is. */
const IN_CALL = 0.9;
/** Terms in no more entries than this are equally rare. */
const FEW = 5;

/** A term, and how many entries hold it. */
export interface Sought extends Term {
	bits: number[];
	inAll: number;
	/** In anything but the output of a tool or a command. */
	inTalk: number;
	inCompacted: number;
}

interface Candidate {
	item: Item;
	age: number;
	inText: Sought[];
	onlyInCall: Sought[];
	/** Until it has been read closely, the most that it could score. */
	score: number;
}

export interface Hit extends Candidate {
	/** Where in its text the match is. */
	at: number;
}

/**
 * An entry scores for each term that it holds: more for a rare one, and most when they are close together. Length and
 * repetition count for nothing, so two statements of one thing tie, and the newer comes first.
 */
export function rank(items: Item[], terms: Term[]): { sought: Sought[]; hits: Iterable<Hit> } {
	const sought = terms.map((term) => ({ ...term, bits: bitsOf(term.literals), inAll: 0, inTalk: 0, inCompacted: 0 }));
	const candidates = findCandidates(items, sought);
	for (const candidate of candidates) candidate.score = scoreOf(candidate, items.length);
	return { sought, hits: bestFirst(candidates.sort(byMerit), items.length) };
}

function findCandidates(items: Item[], sought: Sought[]): Candidate[] {
	const candidates: Candidate[] = [];
	items.forEach((item, index) => {
		const { passage, call, isCompacted } = item;
		const possible = sought.filter(({ bits }) => mayHold(passage.sieve, bits));
		if (possible.length === 0) return;
		const text = textOf(passage);
		const inText = possible.filter((term) => holds(text, term));
		if (inText.length === 0) return;
		for (const term of inText) {
			term.inAll++;
			if (isTalk(item)) term.inTalk++;
			if (isCompacted) term.inCompacted++;
		}
		const onlyInCall = call ? sought.filter((term) => !inText.includes(term) && holds(call.opening, term)) : [];
		candidates.push({ item, age: items.length - index, inText, onlyInCall, score: 0 });
	});
	return candidates;
}

function holds(text: string, { pattern }: Term): boolean {
	pattern.lastIndex = 0;
	return pattern.test(text);
}

function isTalk({ message }: Item): boolean {
	return message.role !== "toolResult" && message.role !== "bashExecution";
}

/** A word that fills the logs may still single out a prompt, so output does not make it common in talk. */
function weightOf(term: Sought, item: Item, entries: number): number {
	return term.share * Math.log(1 + entries / Math.max(FEW, isTalk(item) ? term.inTalk : term.inAll));
}

function scoreOf({ item, inText, onlyInCall }: Candidate, entries: number, worths: number[] = []): number {
	let score = 0;
	for (const [index, term] of inText.entries()) {
		const floor = worths.length > 0 && item.call && holds(item.call.opening, term) ? IN_CALL : 0;
		score += weightOf(term, item, entries) * Math.max(floor, worths[index] ?? 1);
	}
	for (const term of onlyInCall) score += weightOf(term, item, entries) * IN_CALL;
	return score;
}

function byMerit(first: Candidate, second: Candidate): number {
	return second.score - first.score || first.age - second.age;
}

/** Reads a candidate closely only while it could still beat the best that has been read. */
function* bestFirst(candidates: Candidate[], entries: number): Generator<Hit> {
	const read: Hit[] = [];
	for (const candidate of candidates) {
		while (read[0] && byMerit(read[0], candidate) < 0) yield* read.splice(0, 1);
		const { item, inText } = candidate;
		const terms = inText.map((term) => ({ pattern: term.pattern, weight: weightOf(term, item, entries) }));
		const { at, worths } = bestCluster(textOf(item.passage), terms);
		const hit = { ...candidate, at, score: scoreOf(candidate, entries, worths) };
		read.splice(read.findLastIndex((other) => byMerit(other, hit) < 0) + 1, 0, hit);
	}
	yield* read;
}
