import type { Line } from "../line/line.ts";
import type { Order } from "../policy/plan.ts";
import { makeCheckpoint, type Native } from "./checkpoint.ts";
import type { Source } from "./source.ts";
import { makeSummary, unlessFinal } from "./summary.ts";

export interface Made {
	summary: PromiseSettledResult<string>;
	/** Fulfilled with nothing if no checkpoint was ordered. */
	native: PromiseSettledResult<Native | undefined>;
	elapsedMs: number;
}

/** Makes the summary and, beside it, the checkpoint. The summary is the base: without it, all work stops. */
export async function make(order: Order, source: Source, line: Line): Promise<Made> {
	const start = Date.now();
	const wanted = order.native.type === "wanted" ? order.native : undefined;
	const checkpoint = wanted && makeCheckpoint(order, wanted, source, line);
	const writeSummary = async (): Promise<string> => {
		const native = wanted?.adapter.summary.kind === "own" ? await checkpoint?.catch(unlessFinal) : undefined;
		return native?.summary ?? line.race(makeSummary(order, source, line));
	};
	const text = writeSummary();
	text.catch(() => line.stop());
	const [summary, native] = await Promise.allSettled([text, checkpoint]);
	return { summary, native, elapsedMs: Date.now() - start };
}
