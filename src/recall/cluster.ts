import type { Span } from "../clip.ts";
import { matchesIn } from "./match.ts";
import type { Term } from "./query.ts";

/** Terms this many characters apart count in full, and each `FADING` characters more weaken them further. */
const TOGETHER = 60;
const FADING = 250;
/** What a term gains when it follows the same term as in the query, within `PHRASE_GAP` characters. */
const PHRASE_BONUS = 0.3;
const PHRASE_GAP = 3;

/** A term that a text is scored on. */
export interface Weighted {
	term: Term;
	weight: number;
	/** The share of its weight that it earns however far it is from the others. */
	floor: number;
}

export interface Cluster extends Span {
	score: number;
}

/** No cluster of these terms scores more. */
export function highestScore(terms: Weighted[]): number {
	const mayFollow = ({ follows }: Term): boolean => terms.some(({ term }) => term === follows);
	return terms.reduce((sum, { term, weight }) => sum + weight * (mayFollow(term) ? 1 + PHRASE_BONUS : 1), 0);
}

/** The place in a text where the most weight lies closest together. With no match, that is its start. */
export function bestCluster(text: string, terms: Weighted[]): Cluster {
	// Each term's latest match, unless an earlier one is still worth more.
	const latest = terms.map(({ term, weight, floor }) => ({ term, weight, floor, start: 0, end: -Infinity, worth: 0 }));
	const byTerm = new Map(latest.map((match) => [match.term, match]));
	let best: Cluster = { start: 0, end: 0, score: terms.reduce((sum, { weight, floor }) => sum + weight * floor, 0) };
	for (const { term, start, end, worth: alone } of matchesIn(text, [...byTerm.keys()])) {
		const gap = start - ((term.follows && byTerm.get(term.follows)?.end) ?? -Infinity);
		const worth = gap >= 0 && gap <= PHRASE_GAP ? alone * (1 + PHRASE_BONUS) : alone;
		const match = byTerm.get(term);
		if (!match || worth < match.worth * closeness(start - match.end)) continue;
		match.start = start;
		match.end = end;
		match.worth = worth;

		let score = 0;
		let first = start;
		for (const other of latest) {
			const distance = start - other.end;
			score += other.weight * Math.max(other.floor, other.worth * closeness(distance));
			if (distance < TOGETHER + FADING) first = Math.min(first, other.start);
		}
		if (score > best.score) best = { start: first, end, score };
	}
	return best;
}

function closeness(distance: number): number {
	return 1 / (1 + Math.max(0, distance - TOGETHER) / FADING);
}

/** Where in one text the terms match best, if they match at all. */
export function bestPlace(text: string, terms: Term[]): number | undefined {
	const weighted = terms.map((term) => ({ term, weight: term.share, floor: 0 }));
	const { start, score } = bestCluster(text, weighted);
	return score > 0 ? start : undefined;
}
