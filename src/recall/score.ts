import type { Span } from "../clip.ts";
import { bestCluster } from "./cluster.ts";
import { type Holding, termsInCall } from "./holding.ts";
import { type Kind, onlyNamesFile } from "./kinds.ts";
import { matchesIn } from "./match.ts";
import { textOf } from "./passage.ts";
import type { Query, Term } from "./query.ts";

/** Added to the number of entries that hold a term, since the rarest word of a question is often not in its answer. */
const SMOOTHING = 5;
/** BM25's k1, b and average length. Entries of up to `SHORT` characters count as equally long. */
const SATURATION = 2;
const LENGTH_EFFECT = 0.75;
const USUAL_LENGTH = 1500;
const SHORT = 300;

/**
 * Weights, where a term in the best cluster counts 1: of the BM25 score, and of a term that only the antecedent has.
 */
const BM25_SHARE = 2;
const ANTECEDENT_SHARE = 0.75;
/** What any prompt earns when the query asks about the user. */
const PROMPT_SCORE = 2.5;

/**
 * The bonus for being of a kind that the query asks for, and the most for being oldest or newest if it asks for that.
 */
const KIND_BONUS: Record<Exclude<Kind, "prompt">, number> = { error: 1.1, command: 0.7, reason: 0.4 };
const END_BONUS = { newest: 2, oldest: 0.6 };
/** The factor on the score of an entry that only names a file. */
const NAMES_FILE = 0.8;

/** Scores an entry by BM25, by its best cluster of terms, and by being what the query asks for. */
export class Scorer {
	readonly #query: Query;
	readonly #entries: number;
	readonly #weights: Map<Term, number>;

	constructor(query: Query, holdings: Holding[], entries: number) {
		this.#query = query;
		this.#entries = entries;
		this.#weights = weightsOf(query.terms, holdings, entries);
	}

	/** An upper bound on the score, found without reading the text again. */
	highest(holding: Holding): number {
		const cluster = holding.terms.reduce((sum, term) => sum + this.#weightOf(term), 0);
		return this.#total(holding, cluster);
	}

	/** Its score, and where it matches best. */
	score(holding: Holding): { score: number; span: Span } {
		const { item, terms } = holding;
		const inCall = termsInCall(this.#query, item);
		const weighted = terms.map((term) => ({ term, weight: this.#weightOf(term), isEverywhere: inCall.has(term) }));
		const cluster = bestCluster(matchesIn(textOf(item.passage), this.#query.terms), weighted);
		return { score: this.#total(holding, cluster.score), span: cluster };
	}

	#total(holding: Holding, cluster: number): number {
		const { item, terms, kinds, antecedent } = holding;
		let match = cluster + BM25_SHARE * this.#bm25(holding);
		for (const term of antecedent?.terms ?? []) {
			if (!terms.includes(term)) match += ANTECEDENT_SHARE * this.#weightOf(term);
		}
		let bonus = this.#endBonus(holding);
		for (const kind of kinds) {
			if (kind === "prompt") match += PROMPT_SCORE;
			else bonus += KIND_BONUS[kind];
		}
		// Scaled by the square root, a bonus lifts a fair match above a good one, but does not lift a stray word.
		return (match + bonus * Math.sqrt(match)) * (onlyNamesFile(item) ? NAMES_FILE : 1);
	}

	#bm25({ terms, mentions, length }: Holding): number {
		const damping = SATURATION * (1 - LENGTH_EFFECT + (LENGTH_EFFECT * Math.max(SHORT, length)) / USUAL_LENGTH);
		return terms.reduce((sum, term, at) => sum + this.#weightOf(term) / (1 + damping / (mentions[at] ?? 0)), 0);
	}

	#endBonus({ index }: Holding): number {
		const { end } = this.#query;
		const place = index / this.#entries;
		return end ? END_BONUS[end] * (end === "newest" ? place : 1 - place) : 0;
	}

	#weightOf(term: Term): number {
		return this.#weights.get(term) ?? 0;
	}
}

/** Each term's idf, scaled to a unit vector so that a bonus means the same for any query and any size of history. */
function weightsOf(terms: Term[], holdings: Holding[], entries: number): Map<Term, number> {
	const counts = new Map<Term, number>();
	for (const holding of holdings) for (const term of holding.terms) counts.set(term, (counts.get(term) ?? 0) + 1);
	const idfOf = (term: Term): number =>
		term.share * Math.log((entries + 2 * SMOOTHING) / ((counts.get(term) ?? 0) + SMOOTHING));
	const norm = Math.hypot(...terms.map(idfOf));
	return new Map(terms.map((term) => [term, idfOf(term) / norm]));
}
