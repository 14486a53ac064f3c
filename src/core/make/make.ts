import type { Line } from "../line/line.ts";
import type { Order } from "../policy/plan.ts";
import { makeCheckpoint, type Native } from "./checkpoint.ts";
import type { Source } from "./source.ts";
import { makeSummary } from "./summary.ts";

/** Makes the summary and, if one is ordered, the checkpoint. The summary is the base: without it, all work stops. */
export function make(order: Order, source: Source, line: Line): [Promise<string>, Promise<Native> | undefined] {
	const wanted = order.native.type === "wanted" ? order.native : undefined;
	const checkpoint = wanted && makeCheckpoint({ ...order, ...wanted }, source, line);
	const withOwnText = wanted?.adapter.summary.kind === "own" ? checkpoint : undefined;
	const summary = line.race(makeSummary(order, source, line, withOwnText));
	summary.catch(() => line.stop());
	return [summary, checkpoint];
}
