import type { Plan } from "../policy/plan.ts";
import type { RequestGroup } from "../provider/request-group.ts";
import { type CheckpointReply, makeCheckpoint } from "./checkpoint.ts";
import type { Source } from "./source.ts";
import { makeSummary } from "./summary.ts";

export interface Outcomes {
	summary: PromiseSettledResult<string>;
	/** Fulfilled with `undefined` if the plan has no checkpoint. */
	native: PromiseSettledResult<CheckpointReply | undefined>;
}

/** Makes the summary and the checkpoint in parallel. If the summary fails, the checkpoint is stopped too. */
export async function make(plan: Plan, source: Source, requests: RequestGroup): Promise<Outcomes> {
	const wanted = plan.native.type === "wanted" ? plan.native : undefined;
	const checkpoint = wanted && makeCheckpoint({ ...plan, ...wanted }, source, requests);
	const withOwnText = wanted?.adapter.summary.kind === "own" ? checkpoint : undefined;
	const text = requests.race(makeSummary(plan, source, requests, withOwnText));
	text.catch(() => requests.stop());
	// Both are awaited even if one fails, so that their cost is known.
	const [summary, native] = await Promise.allSettled([text, checkpoint]);
	return { summary, native };
}
