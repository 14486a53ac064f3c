import type { Item, View } from "./archive.ts";
import { bestCluster, type Cluster, highestScore } from "./cluster.ts";
import { textOf } from "./passage.ts";
import type { Query, Term } from "./query.ts";
import { type Holding, holdingOf, type Weights, weigher } from "./weights.ts";

/** A hit repeats a better one if they share this much of the word pairs within `CONTEXT` characters of their matches. */
const SAME = 0.7;
const CONTEXT = 150;
/** What is left of the score of a repeat. */
const REPEAT = 0.45;

export interface Hit extends Cluster {
	item: Item;
	/** Those that it holds. */
	terms: Term[];
}

interface Candidate extends Holding, Weights {
	/** Until its cluster is known, the most that it could score. */
	score: number;
	cluster?: Cluster;
	isViewed?: boolean;
	isRepeat?: boolean;
}

/** The entries that match a query. There is no index: it reads every entry once, and the promising ones closely. */
export class Ranking {
	readonly #query: Query;
	readonly #holdings: Holding[];
	readonly #weigh: (holding: Holding) => Weights;

	constructor(items: Item[], query: Query) {
		this.#query = query;
		this.#holdings = items.flatMap((item, index) => holdingOf(item, index, query.terms) ?? []);
		this.#weigh = weigher(query, this.#holdings, items.length);
	}

	/**
	 * Best first, and the newer of two equals. The best candidate takes its next test and goes back into the queue,
	 * until one is at the head with every test passed. An item that the view changes starts again as it now reads.
	 */
	async *hits(view: View, isWanted: (item: Item) => boolean = () => true): AsyncGenerator<Hit, undefined> {
		const wanted = this.#holdings.filter(({ item }) => isWanted(item));
		const queue = wanted.map((holding) => this.#candidate(holding)).sort(worstFirst);
		const requeue = (candidate: Candidate): void => {
			queue.splice(queue.findLastIndex((other) => worstFirst(other, candidate) < 0) + 1, 0, candidate);
		};
		const shown: Set<string>[] = [];

		for (let candidate = queue.pop(); candidate; candidate = queue.pop()) {
			const { item, index, cluster, score, terms, factor } = candidate;
			const text = textOf(item.passage);
			if (!cluster) {
				const cluster = bestCluster(text, terms);
				requeue({ ...candidate, cluster, score: factor * cluster.score });
				continue;
			}
			const pairs = wordPairs(text.slice(Math.max(0, cluster.start - CONTEXT), cluster.end + CONTEXT));
			if (!candidate.isRepeat && shown.some((other) => other.intersection(pairs).size > SAME * pairs.size)) {
				requeue({ ...candidate, isRepeat: true, score: score * REPEAT });
				continue;
			}
			const viewed = candidate.isViewed ? item : await view(item);
			if (viewed === item) {
				shown.push(pairs);
				yield { ...cluster, score, item, terms: terms.map(({ term }) => term) };
				continue;
			}
			const holding = viewed && holdingOf(viewed, index, this.#query.terms);
			if (holding) requeue({ ...this.#candidate(holding), isViewed: true });
		}
	}

	#candidate(holding: Holding): Candidate {
		const weights = this.#weigh(holding);
		return { ...holding, ...weights, score: weights.factor * highestScore(weights.terms) };
	}
}

function worstFirst(first: Candidate, second: Candidate): number {
	return first.score - second.score || first.index - second.index;
}

function wordPairs(text: string): Set<string> {
	const words = text.match(/[\p{L}\p{N}]+/gu) ?? [];
	return new Set(words.map((word, index) => `${words[index - 1]} ${word}`));
}
