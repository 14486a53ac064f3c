import { connectForCheckpoint } from "../core/compaction/checkpoint.ts";
import type { Host } from "../core/pi/host.ts";
import { describeUnusable, fitCompactionModel } from "../core/policy/compaction-model.ts";
import { startingPoint } from "../core/policy/forecast.ts";
import { type Plan, planCompaction } from "../core/policy/plan.ts";
import { tailBounds } from "../core/policy/sizes.ts";
import type { CompactionModel, SlotState, Snapshot } from "../core/policy/snapshot.ts";
import { RequestGroup } from "../core/provider/request-group.ts";
import type { Resolution } from "../core/replay/resolve.ts";
import type { Services } from "../core/services.ts";
import { takeSnapshot } from "../core/take-snapshot.ts";
import { modelName, type PiModel } from "../identity/route.ts";
import { type Compaction, readCompactions } from "./ledger.ts";

/** Everything that `status` and `ledger` describe, so that wording them needs neither Pi nor a provider. */
export interface Outlook extends Pick<Host, "lastError" | "whatIsOutOfReach"> {
	snapshot: Snapshot;
	slot: SlotState;
	/** How a compaction would be made if it began now. */
	plan: Plan | undefined;
	/** What the next request carries in place of the compacted history, if there is any. */
	replay: Resolution | undefined;
	/** Having only a summary is normal here: the user chose that, or the provider has no native compaction. */
	isSummaryUsual: boolean;
	compactions: Compaction[];
}

/** This sends nothing, and writes nothing. */
export async function readOutlook(services: Services, model: PiModel): Promise<Outlook> {
	const { host, slot, registry, replayer } = services;
	const snapshot = await takeSnapshot(services, model);
	const { compacted, settings, route } = snapshot;
	const best = registry.forCompacting(route, "auto");
	// A reason that is always announced is one that the user can fix, so the provider does have checkpoints.
	const hasNone = settings.protocol === "auto" && best.type === "declined" && best.notice !== "always";
	const replay = compacted && (await replayer.resolve(compacted, model));
	// Until a reply has been counted, the context's size leaves out the checkpoint.
	const isUncounted = replay?.type === "checkpoint" && snapshot.steps.every((step) => step.kept);
	return {
		snapshot: {
			...snapshot,
			contextTokens: (isUncounted && compacted?.details?.tokensAfter) || snapshot.contextTokens,
		},
		slot: slot.state,
		plan: planCompaction(snapshot, { purpose: "ahead", tail: tailBounds(snapshot, 0) }),
		replay,
		isSummaryUsual: hasNone || settings.protocol === "summary",
		compactions: readCompactions(host.ctx),
		lastError: host.lastError,
		whatIsOutOfReach: host.whatIsOutOfReach,
	};
}

/**
 * The model for the next compaction. Its window must hold the history as it will be then, and not only as it is now.
 */
export function nextCompactionModel(snapshot: Snapshot): CompactionModel {
	const { contextTokens, keepRecentTokens, density, autoCompacts } = snapshot;
	const now = fitCompactionModel(snapshot, contextTokens - keepRecentTokens * density);
	if (now.type === "declined" || !autoCompacts) return now;
	return fitCompactionModel(snapshot, startingPoint(snapshot), "the history at the next compaction");
}

/** Why `compactionModel` will not be used, if it is set and will not. */
export function whyNotCompactionModel(snapshot: Snapshot): string | undefined {
	const choice = nextCompactionModel(snapshot);
	const isRefused = !snapshot.leftToOthers && choice.type === "declined" && choice.notice !== "never";
	return isRefused ? choice.reason : undefined;
}

/** What `compactionModel` does with this provider, or why it cannot. */
export async function describeCompactionModel(
	{ host, connector }: Pick<Services, "host" | "connector">,
	snapshot: Snapshot,
): Promise<string | undefined> {
	const { model, native, settings, leftToOthers } = snapshot;
	const compactionModel = nextCompactionModel(snapshot);
	if (leftToOthers || compactionModel.type === "declined") return whyNotCompactionModel(snapshot);
	const subject = `compactionModel "${settings.compactionModel}"`;
	if (native.type === "declined") return `${subject} writes the summary`;

	const requests = new RequestGroup(host, connector, model);
	// The compaction itself reports a connection that fails, without its secrets.
	const connection = await connectForCheckpoint({ model, compactionModel }, native.adapter, requests).catch(
		() => undefined,
	);
	requests.stop();
	if (!connection) return `${subject} could not be connected to`;
	if (connection.model === compactionModel.model) return `${subject} writes the summary and makes the checkpoint`;
	const problem = "cannot make a checkpoint for the model in use";
	return native.adapter.summary.kind === "own"
		? describeUnusable(snapshot, problem)
		: `${subject} writes the summary, but ${problem}, so ${modelName(model)} makes that`;
}
