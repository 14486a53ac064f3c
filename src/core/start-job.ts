import type { Usage } from "@earendil-works/pi-ai";
import { kindOf } from "../failure.ts";
import { modelName } from "../identity/route.ts";
import { dropsEarlierReasoning } from "../protocols/models.ts";
import { type Coverage, declined, type Result } from "../storage/result.ts";
import { inputTokens } from "../tokens.ts";
import { make, type Outcomes } from "./compaction/make.ts";
import { gatherSource } from "./gather-source.ts";
import { isHit, lastRequestTime } from "./policy/cache.ts";
import { isPromptEdited } from "./policy/hidden.ts";
import type { Plan } from "./policy/plan.ts";
import type { Snapshot } from "./policy/snapshot.ts";
import { RequestGroup } from "./provider/request-group.ts";
import type { Services } from "./services.ts";

/** It has no notice of its own, since the one about retiring already says that the summary is used. */
const REFUSED = declined("the provider refused the previous checkpoint", "never");

/** Carries out a plan in the slot, and notes in `Routes` what the outcome shows about the route. */
export function startJob(
	services: Omit<Services, "registry" | "screen">,
	snapshot: Snapshot,
	plan: Plan,
	isIdle: boolean,
): void {
	const { host, connector, slot, routes, replayer } = services;
	const { model, replayed, isVendor } = snapshot;
	const { isAwaited } = plan;
	const start = Date.now();
	if (!isAwaited) host.notices.keepWarnings();
	if (plan.compactionModel.type === "declined" && plan.compactionModel.notice !== "never")
		host.warn(`${plan.compactionModel.reason}.`);
	// A compaction that keeps no message still has to name a first kept entry.
	if (plan.firstKeptEntryId === undefined) host.journal.append("cut", {});
	const leafId = (plan.firstKeptEntryId ? snapshot.branch : host.branch).entries.at(-1)?.id ?? "";
	const coverage: Coverage = {
		model: modelName(model),
		leafId,
		firstKeptEntryId: plan.firstKeptEntryId ?? leafId,
		tokens: plan.requestTokens - snapshot.promptTokens,
		onCheckpoint: replayed !== undefined,
		blockedImages: snapshot.blocksImages,
		promptWasEdited: isPromptEdited(snapshot),
		editors: snapshot.editorsDigest,
		instructions: snapshot.instructionsDigest,
		idleAt: isIdle ? (isAppended(plan) ? start : lastRequestTime(snapshot)) : undefined,
	};
	const requests = new RequestGroup(host, connector, model);

	const learnFrom = ({ summary, native }: Outcomes, protocol: string): Result["native"] => {
		if (host.isClosed) return declined("the session ended", "never");
		if (native.status === "fulfilled") {
			if (!native.value) return declined("none was asked for", "never");
			const { checkpoint } = native.value;
			routes.noteCheckpoint(model, protocol, { isVendor, builtOnCheckpoint: replayed !== undefined });
			return { type: "checkpoint", checkpoint };
		}
		if (kindOf(native.reason) === "refused") {
			replayer.retireRefused(snapshot.compacted?.entry.id, model);
			return REFUSED;
		}
		// If the summary failed too, or we stopped the requests, native compaction is not to blame.
		const isToBlame =
			summary.status === "fulfilled" && (!requests.signal.aborted || kindOf(native.reason) === "deadline");
		const remedy = isToBlame && routes.noteFailure(model, protocol, native.reason, isVendor);
		return declined([requests.describe(native.reason), remedy].filter(Boolean).join(". "));
	};

	const work = make(plan, gatherSource(services, snapshot, plan, requests), requests).then((outcomes): Result => {
		const native = plan.native.type === "wanted" ? learnFrom(outcomes, plan.native.adapter.id) : plan.native;
		if (outcomes.summary.status === "rejected") throw outcomes.summary.reason;
		if (!host.isClosed && missedCache(plan, requests.billed("portable"))) {
			routes.noteCacheMiss(model);
			host.warn(
				`The summary missed the prompt cache of ${modelName(model)}, so for a week it is made from a transcript.`,
			);
		}
		// If the old checkpoint was refused, the summary came from a transcript and does not depend on it.
		const covered = { ...coverage, onCheckpoint: coverage.onCheckpoint && native !== REFUSED };
		const usages = { nativeUsage: requests.billed("native"), portableUsage: requests.billed("portable") };
		return { coverage: covered, summary: outcomes.summary.value, native, ...usages, elapsedMs: Date.now() - start };
	});
	slot.start(
		{ coverage, payload: plan.turn?.payload, isAwaited, hasCheckpoint: plan.native.type === "wanted" },
		requests,
		work,
	);
}

/** Whether the summary is asked for at the end of a turn's request, which reads the cache and renews it. */
function isAppended({ appender, compactionModel }: Plan): boolean {
	return compactionModel.type === "declined" && appender !== undefined;
}

/** Whether a summary's request missed the cache, although the turn that it repeats had hit it. */
function missedCache(plan: Plan, billed: Usage | undefined): boolean {
	const { model, turn, requestTokens } = plan;
	const wasSent = isAppended(plan) && billed !== undefined && inputTokens(billed) >= requestTokens;
	return wasSent && isHit(turn?.reply.usage) && !dropsEarlierReasoning(model) && !isHit(billed, requestTokens);
}
