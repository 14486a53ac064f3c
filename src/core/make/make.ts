import type { Line } from "../line/line.ts";
import type { Order } from "../policy/plan.ts";
import { makeCheckpoint, type Native } from "./checkpoint.ts";
import type { Source } from "./source.ts";
import { makeSummary } from "./summary.ts";

export interface Made {
	summary: PromiseSettledResult<string>;
	/** Fulfilled with nothing if no checkpoint was ordered. */
	native: PromiseSettledResult<Native | undefined>;
}

/** Makes the summary and, beside it, the checkpoint. The summary is the base: without it, all work stops. */
export async function make(order: Order, source: Source, line: Line): Promise<Made> {
	const wanted = order.native.type === "wanted" ? order.native : undefined;
	const checkpoint = wanted && makeCheckpoint({ ...order, ...wanted }, source, line);
	const withOwnText = wanted?.adapter.summary.kind === "own" ? checkpoint : undefined;
	const text = line.race(makeSummary(order, source, line, withOwnText));
	text.catch(() => line.stop());
	// Each half runs to its end, so that what it costs is known.
	const [summary, native] = await Promise.allSettled([text, checkpoint]);
	return { summary, native };
}
