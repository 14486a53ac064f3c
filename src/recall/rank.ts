import type { Span } from "../clip.ts";
import type { Item, View } from "./archive.ts";
import { type Holding, holdingOf, holdingsOf } from "./holding.ts";
import type { Query, Term } from "./query.ts";
import { Repeats } from "./repeats.ts";
import { Scorer } from "./score.ts";

/** The factor on the score of a hit that repeats a better one. */
const REPEAT = 0.45;

export interface Hit {
	item: Item;
	score: number;
	/** Where in its text the match starts. */
	start: number;
	/** The query's terms that it contains. */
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
	readonly #query: Query;
	readonly #holdings: Holding[];
	readonly #scorer: Scorer;

	constructor(items: Item[], query: Query) {
		this.#query = query;
		this.#holdings = holdingsOf(query, items);
		this.#scorer = new Scorer(query, this.#holdings, items.length);
	}

	/**
	 * Best first, and newest first among equals. The costly steps are taken only for the best remaining candidate: exact
	 * scoring, comparing it with earlier hits, and screening. If a step changes its score, it is queued again.
	 */
	async *hits(view: View, isWanted: (item: Item) => boolean = () => true): AsyncGenerator<Hit, undefined> {
		const wanted = this.#holdings.filter(({ item }) => isWanted(item));
		const queue = wanted.map((holding) => this.#candidate(holding)).sort(worstFirst);
		const repeats = new Repeats();

		for (let candidate = queue.pop(); candidate; candidate = queue.pop()) {
			const { holding, span, score } = candidate;
			const { item } = holding;
			if (!span) {
				insert(queue, { ...candidate, ...this.#scorer.score(holding) });
				continue;
			}
			if (!candidate.isRepeat && repeats.has(item, span)) {
				insert(queue, { ...candidate, isRepeat: true, score: score * REPEAT });
				continue;
			}
			const left = candidate.isViewed ? holding : await this.#viewed(holding, view, holding.antecedent);
			if (left !== holding) {
				// Screening changed it, so it is ranked again on the text that remains, which may no longer match.
				if (left) insert(queue, { ...this.#candidate(left), isViewed: true });
				continue;
			}
			repeats.add(item, span);
			yield { item, score, start: span.start, terms: holding.terms };
		}
	}

	#candidate(holding: Holding): Candidate {
		return { holding, score: this.#scorer.highest(holding) };
	}

	/** The entry and its antecedent, matched again after screening. It is the same object if nothing had to change. */
	async #viewed(holding: Holding, view: View, antecedent?: Holding): Promise<Holding | undefined> {
		const item = await view(holding.item);
		const left = antecedent && (await this.#viewed(antecedent, view));
		if (item === holding.item && left === antecedent) return holding;
		return item && holdingOf(this.#query, item, holding.index, left);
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
