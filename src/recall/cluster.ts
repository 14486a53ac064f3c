import type { Span } from "../clip.ts";
import { type Match, matchesIn } from "./match.ts";
import type { Term } from "./query.ts";

/** A match this many characters away from the others counts half. */
const FADING = 300;

/** A term that a text is scored on. */
interface Weighted {
	term: Term;
	weight: number;
	/** It counts in full at every place in the text, as a word of a file's path does for all of that file. */
	isEverywhere: boolean;
}

interface Cluster extends Span {
	score: number;
}

/** The place in a text where the weightiest terms lie closest together, or the start of the text if none matches. */
export function bestCluster(matches: Iterable<Match>, terms: Weighted[]): Cluster {
	// Each term's latest match, unless an earlier one is still worth more.
	const latest = terms.map(({ term, weight, isEverywhere }) => {
		return { term, weight, floor: isEverywhere ? 1 : 0, start: 0, end: -Infinity, worth: 0 };
	});
	const byTerm = new Map(latest.map((match) => [match.term, match]));
	let best: Cluster = { start: 0, end: 0, score: latest.reduce((sum, { weight, floor }) => sum + weight * floor, 0) };
	for (const { term, start, end, worth } of matches) {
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
			if (distance < FADING) first = Math.min(first, other.start);
		}
		if (score > best.score) best = { start: first, end, score };
	}
	return best;
}

function closeness(distance: number): number {
	return 1 / (1 + Math.max(0, distance) / FADING);
}

/** Where in one text the terms match best, if they match at all. */
export function bestPlace(text: string, terms: Term[]): number | undefined {
	const weighted = terms.map((term) => ({ term, weight: term.share, isEverywhere: false }));
	const { start, score } = bestCluster(matchesIn(text, terms), weighted);
	return score > 0 ? start : undefined;
}
