import type { PiModel } from "../src/identity/route.ts";
import { money } from "../src/ui/format.ts";
import type { Arm } from "./arms.ts";

export interface Bill {
	/** At the model's list prices. */
	dollars: number;
	tokens: number;
}

/** Guesses, in tokens. A model that thinks at length writes more. */
const OUTPUT_PER_COMPACTION = 4000;
const OUTPUT_PER_QUIZ = 3000;
const INPUT_AFTER_COMPACTION = 8000;
const INPUT_FROM_SEARCHES = 40_000;
/** Sizes are counted as Pi counts them, at four characters a token. Identifiers take more. */
const DENSITY = 1.25;

/** What one run of an arm should cost if the provider's cache works. */
export function estimate({ form, settings, compactor }: Arm, model: PiModel, tokens: number): Bill {
	const history = tokens * DENSITY;
	const compactionCalls = { whole: 0, pi: 1, summary: 1, checkpoint: 2 }[form];
	// Pi's summariser gets a transcript with shortened results, and another model shares no cache with the turns.
	const uncachedShare = form === "pi" ? 0.4 : compactor ? 1 : 0;
	const compacting = priced(compactor ?? model, {
		fresh: compactionCalls * history * uncachedShare,
		cached: uncachedShare > 0 ? 0 : compactionCalls * history,
		output: 2 * compactionCalls * OUTPUT_PER_COMPACTION,
	});
	const searches = settings?.recall ? INPUT_FROM_SEARCHES : 0;
	const turns = priced(model, {
		fresh: history + (form === "whole" ? 0 : 2 * INPUT_AFTER_COMPACTION) + searches,
		cached: (form === "whole" ? 0 : history) + 3 * searches,
		output: OUTPUT_PER_QUIZ * (searches > 0 ? 3 : 1),
	});
	return sum([compacting, turns]);
}

function priced({ cost }: PiModel, { fresh, cached, output }: Record<"fresh" | "cached" | "output", number>): Bill {
	const perMillion = fresh * Math.max(cost.input, cost.cacheWrite) + cached * (cost.cacheRead || cost.input);
	return { dollars: (perMillion + output * cost.output) / 1e6, tokens: fresh + cached + output };
}

export function sum(bills: Bill[]): Bill {
	return bills.reduce(
		(total, bill) => ({ dollars: total.dollars + bill.dollars, tokens: total.tokens + bill.tokens }),
		{
			dollars: 0,
			tokens: 0,
		},
	);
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
