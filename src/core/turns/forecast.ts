import type { Turn } from "./turns.ts";

const SAMPLES = 40;
/** Until one has been timed, a compaction is taken to last as long as this many turns. */
const TURNS_PER_COMPACTION = 8;
/** How many standard deviations of faster growth the lead allows for. */
const MARGIN = 1.5;

interface Sample {
	growth: number;
	intervalMs: number;
	turnMs: number;
}

/** Predicts how far the conversation will grow while a compaction runs. */
export class Forecast {
	lastCompactionMs: number | undefined;
	readonly #samples: Sample[] = [];
	#previous: { at: number; tokens: number; compactionId: string | undefined } | undefined;

	observe({ tokens, compactionId, sentAt }: Turn): void {
		const at = Date.now();
		const previous = this.#previous;
		this.#previous = { at, tokens, compactionId };
		if (!previous || previous.compactionId !== compactionId || tokens <= previous.tokens) return;
		this.#samples.push({ growth: tokens - previous.tokens, intervalMs: at - previous.at, turnMs: at - sentAt });
		if (this.#samples.length > SAMPLES) this.#samples.shift();
	}

	/** In tokens. Too short a lead means a wait; too long a lead leaves a verbatim tail that later turns pay for. */
	lead(threshold: number): number {
		if (this.#samples.length === 0) return 0;
		const growths = this.#samples.map((sample) => sample.growth);
		const compactionMs = this.lastCompactionMs ?? TURNS_PER_COMPACTION * median(this.#samples.map((s) => s.turnMs));
		// The median, because one long pause says nothing about the pace once work resumes.
		const intervalMs = Math.max(1, median(this.#samples.map((sample) => sample.intervalMs)));
		// Two more turns: the next chance to start is a turn away, and Pi counts tool results before we see them.
		const turns = compactionMs / intervalMs + 2;
		const average = mean(growths);
		const deviation = Math.sqrt(mean(growths.map((growth) => (growth - average) ** 2)));
		return Math.min(maxLead(threshold), turns * average + MARGIN * deviation * Math.sqrt(turns));
	}
}

export function maxLead(threshold: number): number {
	return threshold / 4;
}

function mean(values: number[]): number {
	return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function median(values: number[]): number {
	return values.toSorted((first, second) => first - second)[values.length >> 1] ?? 0;
}
