import type { PiModel } from "../src/identity/route.ts";
import { money } from "../src/ui/format.ts";
import type { Arm } from "./arms.ts";

export interface Bill {
	/** At the model's list prices. */
	dollars: number;
	tokens: number;
}

/** In tokens. */
export interface Workload {
	compactions: number;
	/** By all the compactions together. */
	compacted: number;
	kept: number;
}

/** Guesses, in tokens. A model that thinks at length writes more. */
const OUTPUT_PER_COMPACTION = 6000;
const OUTPUT_PER_QUIZ = 3000;
const INPUT_AFTER_COMPACTION = 8000;
const INPUT_FROM_SEARCHES = 40_000;
/** Of the three short turns before a compaction, the first fills the cache. */
const CACHED_TURNS = 2;
/** Sizes are counted as Pi counts them, at four characters a token. Identifiers take more. */
const DENSITY = 1.25;

/** What one run of an arm should cost if the provider's cache works. */
export function estimate({ form, settings, compactor }: Arm, model: PiModel, workload: Workload): Bill {
	const history = workload.compacted * DENSITY;
	const compactions = form === "whole" ? 0 : workload.compactions;
	const callsEach = { whole: 0, pi: 1, summary: 1, checkpoint: 2 }[form];
	// Pi's summariser gets a transcript with shortened results, and another model shares no cache with the turns.
	const uncachedShare = form === "pi" ? 0.4 : compactor ? 1 : 0;
	const compacting = priced(compactor ?? model, {
		fresh: callsEach * history * uncachedShare,
		cached: uncachedShare > 0 ? 0 : callsEach * history,
		output: compactions * callsEach * OUTPUT_PER_COMPACTION,
	});
	const searches = settings?.recall ? INPUT_FROM_SEARCHES : 0;
	const turns = priced(model, {
		fresh: history + workload.kept * DENSITY + compactions * INPUT_AFTER_COMPACTION + searches,
		cached: (compactions > 0 ? CACHED_TURNS * history : 0) + 3 * searches,
		output: OUTPUT_PER_QUIZ * (searches > 0 ? 3 : 1),
	});
	return sum([compacting, turns]);
}

/** What one prompt of this size should cost in a fresh context. */
export function estimateRequest(model: PiModel, tokens: number): Bill {
	return priced(model, { fresh: tokens * DENSITY, cached: 0, output: OUTPUT_PER_QUIZ });
}

function priced({ cost }: PiModel, { fresh, cached, output }: Record<"fresh" | "cached" | "output", number>): Bill {
	const perMillion = fresh * Math.max(cost.input, cost.cacheWrite) + cached * (cost.cacheRead || cost.input);
	return { dollars: (perMillion + output * cost.output) / 1e6, tokens: fresh + cached + output };
}

export function sum(bills: Bill[]): Bill {
	const total = (key: keyof Bill): number => bills.reduce((amount, bill) => amount + bill[key], 0);
	return { dollars: total("dollars"), tokens: total("tokens") };
}

/** What has been spent, and the one signal that stops everything. */
export class Budget {
	readonly #limit: number;
	readonly #bills = new Map<string, Bill>();
	readonly #stopper = new AbortController();

	constructor(limit: number) {
		this.#limit = limit;
	}

	get spent(): Bill {
		return sum([...this.#bills.values()]);
	}

	get signal(): AbortSignal {
		return this.#stopper.signal;
	}

	stop(reason: string): void {
		this.#stopper.abort(new Error(reason));
	}

	/** Notes all that one session has cost so far. */
	record(session: string, bill: Bill): void {
		this.#bills.set(session, bill);
		if (this.spent.dollars > this.#limit) this.stop(`the limit of ${money(this.#limit)} was reached`);
	}

	/** Throws rather than begin work that the limit would cut off half paid. */
	reserve({ dollars }: Bill): void {
		if (this.spent.dollars + dollars > this.#limit) {
			this.stop(`the next step would pass the limit of ${money(this.#limit)}`);
		}
		this.signal.throwIfAborted();
	}
}
