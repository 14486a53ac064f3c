import type { Item } from "./archive.ts";
import { textOf } from "./passage.ts";
import type { Term } from "./query.ts";
import { bitsOf, mayHold, sieveOf } from "./sieve.ts";

/** Terms within this many characters of each other are taken to speak of one thing. */
const NEARBY = 240;
/** What a term is worth when it is far from the others, inside a longer word, or only in a result's call. */
const FAR = 0.4;
const INSIDE_WORD = 0.6;
const IN_CALL = 0.9;

/** A term, and what the history says about it. */
export interface Sought extends Term {
	bits: number[];
	holders: number;
	isInCompacted: boolean;
	weight: number;
}

interface Candidate {
	item: Item;
	age: number;
	inText: Sought[];
	inCall: Sought[];
	/** At first the most that it could score. */
	score: number;
}

export interface Hit extends Candidate {
	/** Where the best cluster of terms starts. */
	at: number;
}

/**
 * An entry scores for each term that it holds: more for a rare one, and most when they are close together. Length and
 * repetition count for nothing, so two statements of one thing tie, and the newer comes first.
 */
export function rank(items: Item[], terms: Term[]): { sought: Sought[]; hits: Iterable<Hit> } {
	const sought = terms.map(
		(term): Sought => ({ ...term, bits: bitsOf(term.literals), holders: 0, isInCompacted: false, weight: 0 }),
	);
	const candidates = findCandidates(items, sought);
	for (const term of sought) term.weight = term.share * Math.log(1 + items.length / (term.holders + 0.5));
	for (const candidate of candidates) candidate.score = total(candidate, () => 1);
	return { sought, hits: bestFirst(candidates.sort(byMerit)) };
}

function findCandidates(items: Item[], sought: Sought[]): Candidate[] {
	const candidates: Candidate[] = [];
	items.forEach((item, index) => {
		const sieve = sieveOf(item.passage);
		const inText: Sought[] = [];
		let text: string | undefined;
		for (const term of sought) {
			if (!mayHold(sieve, term.bits)) continue;
			text ??= textOf(item.passage);
			if (text.search(term.pattern) < 0) continue;
			inText.push(term);
			term.holders++;
			term.isInCompacted ||= item.isCompacted;
		}
		if (inText.length === 0) return;
		const { call } = item;
		const inCall = call ? sought.filter((term) => call.heading.search(term.pattern) >= 0) : [];
		candidates.push({ item, age: items.length - index, inText, inCall, score: 0 });
	});
	return candidates;
}

function total({ inText, inCall }: Candidate, worth: (index: number) => number): number {
	let score = 0;
	inText.forEach((term, index) => {
		score += term.weight * Math.max(worth(index), inCall.includes(term) ? IN_CALL : 0);
	});
	for (const term of inCall) if (!inText.includes(term)) score += term.weight * IN_CALL;
	return score;
}

function byMerit(first: Candidate, second: Candidate): number {
	return second.score - first.score || first.age - second.age;
}

/** Reads a candidate closely only while it could still beat the best that has been read. */
function* bestFirst(candidates: Candidate[]): Generator<Hit> {
	const read: Hit[] = [];
	for (const candidate of candidates) {
		while (read[0] && byMerit(read[0], candidate) < 0) yield* read.splice(0, 1);
		const hit = readClosely(candidate);
		read.splice(read.findLastIndex((other) => byMerit(other, hit) < 0) + 1, 0, hit);
	}
	yield* read;
}

function readClosely(candidate: Candidate): Hit {
	const text = textOf(candidate.item.passage);
	const tracks = candidate.inText.map(({ pattern, weight }) => ({ pattern, weight, best: 0, worth: 0, at: -Infinity }));
	const matches: { track: (typeof tracks)[number]; at: number; worth: number }[] = [];
	for (const track of tracks) {
		for (const { index: at, 0: found } of text.matchAll(track.pattern)) {
			const worth = isWord(text, at, found) ? 1 : INSIDE_WORD;
			track.best = Math.max(track.best, worth);
			matches.push({ track, at, worth });
		}
	}

	let cluster = { weight: 0, at: 0, worths: [] as number[] };
	for (const { track, at, worth } of matches.sort((first, second) => first.at - second.at)) {
		const isNear = (other: { at: number }): boolean => at - other.at <= NEARBY;
		if (worth < track.worth && isNear(track)) continue;
		track.at = at;
		track.worth = worth;
		let weight = 0;
		for (const other of tracks) if (isNear(other)) weight += other.weight * other.worth;
		if (weight <= cluster.weight) continue;
		const start = Math.min(...tracks.filter(isNear).map((other) => other.at));
		cluster = { weight, at: start, worths: tracks.map((other) => (isNear(other) ? other.worth : 0)) };
	}
	const score = total(candidate, (index) => Math.max(cluster.worths[index] ?? 0, FAR * (tracks[index]?.best ?? 0)));
	return { ...candidate, score, at: cluster.at };
}

/** A match may have any ending, but a number or a very short word has to stand alone. */
function isWord(text: string, at: number, found: string): boolean {
	const end = at + found.length;
	return isBoundary(text, at) && ((found.length > 3 && !/\d$/.test(found)) || isBoundary(text, end));
}

function isBoundary(text: string, at: number): boolean {
	return at === 0 || !/^(?:[A-Za-z][a-z]|\d\d)/.test(text.slice(at - 1, at + 1).replace(/^[A-Z]{2}$/, "aa"));
}
