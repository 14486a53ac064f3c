import type { Span } from "../clip.ts";
import type { Item, View } from "./archive.ts";
import { bestCluster, highestScore } from "./cluster.ts";
import { textOf } from "./passage.ts";
import type { Query, Term } from "./query.ts";
import { Repeats } from "./repeats.ts";
import { finder, type Holding, weigher } from "./weights.ts";

/** What is left of the score of a hit that repeats a better one. */
const REPEAT = 0.45;

export interface Hit {
	item: Item;
	score: number;
	/** Where in its text the match starts. */
	start: number;
	/** Those that it holds. */
	terms: Term[];
}

interface Candidate {
	holding: Holding;
	/** Until its best span is known, the most that it could score. */
	score: number;
	span?: Span;
	isRepeat?: boolean;
	isViewed?: boolean;
}

/** The entries that match a query. There is no index: it reads every entry once, and the promising ones closely. */
export class Ranking {
	readonly #find: ReturnType<typeof finder>;
	readonly #holdings: Holding[];
	readonly #weigh: ReturnType<typeof weigher>;

	constructor(items: Item[], query: Query) {
		this.#find = finder(query);
		this.#holdings = items.flatMap((item, index) => this.#find(item, index) ?? []);
		this.#weigh = weigher(query, this.#holdings, items.length);
	}

	/**
	 * Best first, and the newer of two equals. The dear steps are taken only for the head of the queue: reading it
	 * closely, comparing it with earlier hits, and viewing it. After a step that changes its score, it queues again.
	 */
	async *hits(view: View, isWanted: (item: Item) => boolean = () => true): AsyncGenerator<Hit, undefined> {
		const wanted = this.#holdings.filter(({ item }) => isWanted(item));
		const queue = wanted.map((holding) => this.#candidate(holding)).sort(worstFirst);
		const repeats = new Repeats();

		for (let candidate = queue.pop(); candidate; candidate = queue.pop()) {
			const { holding, span, score } = candidate;
			const { item, index } = holding;
			if (!span) {
				const { terms, base, factor } = this.#weigh(holding);
				const cluster = bestCluster(textOf(item.passage), terms);
				insert(queue, { ...candidate, span: cluster, score: factor * (base + cluster.score) });
				continue;
			}
			if (!candidate.isRepeat && repeats.has({ item, index, span })) {
				insert(queue, { ...candidate, isRepeat: true, score: score * REPEAT });
				continue;
			}
			const viewed = candidate.isViewed ? item : await view(item);
			if (viewed !== item) {
				// It is ranked afresh on what is left of it, which may no longer match.
				const left = viewed && this.#find(viewed, index);
				if (left) insert(queue, { ...this.#candidate(left), isViewed: true });
				continue;
			}
			repeats.add({ item, index, span });
			yield { item, score, start: span.start, terms: holding.terms };
		}
	}

	#candidate(holding: Holding): Candidate {
		const { terms, base, factor } = this.#weigh(holding);
		return { holding, score: factor * (base + highestScore(terms)) };
	}
}

function worstFirst(first: Candidate, second: Candidate): number {
	return first.score - second.score || first.holding.index - second.holding.index;
}

function insert(queue: Candidate[], candidate: Candidate): void {
	let [low, high] = [0, queue.length];
	while (low < high) {
		const middle = (low + high) >> 1;
		if (worstFirst(queue[middle] ?? candidate, candidate) < 0) low = middle + 1;
		else high = middle;
	}
	queue.splice(low, 0, candidate);
}
