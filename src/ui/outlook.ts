import { connectForCheckpoint } from "../core/compaction/checkpoint.ts";
import { describeUnusable, fitCompactionModel } from "../core/policy/compaction-model.ts";
import { startingPoint } from "../core/policy/forecast.ts";
import { planCompaction } from "../core/policy/plan.ts";
import { tailBounds } from "../core/policy/sizes.ts";
import type { CompactionModel, Snapshot } from "../core/policy/snapshot.ts";
import { RequestGroup } from "../core/provider/request-group.ts";
import type { Services } from "../core/services.ts";
import { modelName } from "../identity/route.ts";
import { appenderFor } from "../protocols/formats.ts";

export const NOTHING_AHEAD = "nothing ahead of time, because";
const FROM_CACHE = "reads the whole conversation from the cache";
const NO_APPENDER = transcriptBecause("nothing can be added to this route's requests");

function transcriptBecause(reason: string): string {
	return `reads Pi's transcript, because ${reason}`;
}

/** What a summary would be made from if it were asked for now. */
export function describeNextSummary(snapshot: Snapshot): string[] {
	const { native, leftToOthers } = snapshot;
	const adapter = native.type === "adapter" ? native.adapter : undefined;
	if (leftToOthers) return [];
	if (adapter?.summary.kind === "own") return ["comes with the checkpoint"];

	const plan = planCompaction(snapshot, { purpose: "ahead", tail: tailBounds(snapshot, 0) });
	const compactionModel = plan?.compactionModel ?? snapshot.compactionModel;
	if (compactionModel.type === "found")
		return [`is written by ${modelName(compactionModel.model)}, which has no cache to read`];
	if (plan?.appender) return [FROM_CACHE];
	return [transcriptBecause(plan?.whyTranscript ?? "there is no recent request to build on")];
}

/** What summaries will usually be made from on a route without a checkpoint, given what a check read from its cache. */
export function describeUsualSummary(snapshot: Snapshot, cachedShare: number | undefined): string[] {
	const { model, leftToOthers } = snapshot;
	const { input, cacheRead } = model.cost;
	if (leftToOthers || fitToNextCompaction(snapshot).type === "found") return [];
	if (!appenderFor(model, undefined)) return [NO_APPENDER];
	if (input === 0) return [`${FROM_CACHE}, while that is warm`];
	if (!cachedShare) return ["reads Pi's transcript, until a turn shows that there is a cache"];
	if (cacheRead >= input) return [transcriptBecause("the cache is no cheaper here")];
	return [`${FROM_CACHE}, unless that is cold or a transcript is cheaper`];
}

/** What `compactionModel` does on this route, or why it cannot. */
export async function describeCompactionModel({ host, connector }: Services, snapshot: Snapshot): Promise<string[]> {
	const { model, native, settings, leftToOthers } = snapshot;
	const compactionModel = fitToNextCompaction(snapshot);
	if (leftToOthers) return [];
	if (compactionModel.type === "declined")
		return compactionModel.reason && compactionModel.notice !== "never" ? [compactionModel.reason] : [];
	const subject = `compactionModel "${settings.compactionModel}"`;
	if (native.type === "declined") return [`${subject} writes the summary`];

	const requests = new RequestGroup(host, connector, model);
	// The compaction itself reports a connection that fails, without its secrets.
	const connection = await connectForCheckpoint({ model, compactionModel }, native.adapter, requests).catch(
		() => undefined,
	);
	requests.stop();
	if (!connection) return [`${subject} could not be connected to`];
	if (connection.model === compactionModel.model) return [`${subject} writes the summary and makes the checkpoint`];
	const problem = "cannot make this route's checkpoint";
	return native.adapter.summary.kind === "own"
		? [describeUnusable(snapshot, problem)]
		: [`${subject} writes the summary, but ${problem}, so ${modelName(model)} makes that`];
}

/** A window that holds today's history may not hold the one that an automatic compaction will meet. */
function fitToNextCompaction(snapshot: Snapshot): CompactionModel {
	const { contextTokens, keepRecentTokens, density, autoCompacts } = snapshot;
	const now = fitCompactionModel(snapshot, contextTokens - keepRecentTokens * density);
	if (now.type === "declined" || !autoCompacts) return now;
	return fitCompactionModel(snapshot, startingPoint(snapshot), "a history at the threshold");
}
