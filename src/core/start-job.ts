import { Failure, kindOf } from "../failure.ts";
import { modelName } from "../identity/route.ts";
import { appendRecord } from "../storage/records.ts";
import { type Coverage, declined, type Result } from "../storage/result.ts";
import { gatherSource } from "./gather-source.ts";
import type { Line } from "./line/line.ts";
import { type Made, make } from "./make/make.ts";
import type { Owners } from "./owners.ts";
import { describeUnusable } from "./policy/compaction-model.ts";
import { isPromptEdited, type Plan } from "./policy/plan.ts";
import type { Snapshot } from "./policy/snapshot.ts";
import type { Outcome } from "./slot.ts";

const RETRY_AFTER_OUTAGE_MS = 60_000;

/** Carries out a plan in the slot, and tells the other owners what it showed about the route. */
export function startJob(owners: Owners, snapshot: Snapshot, plan: Plan, isAskedFor: boolean): void {
	const { host, lines, slot } = owners;
	const { model, settings } = snapshot;
	if (!isAskedFor) host.notices.keepWarnings();
	if (plan.writer.type === "unusable")
		host.warn(`${describeUnusable(settings.compactionModel, plan.writer.problem, model)}.`);
	// A compaction that keeps no message still has to name a first kept entry.
	if (plan.firstKeptEntryId === undefined) appendRecord(host.pi, "cut", {});
	const leafId =
		(plan.firstKeptEntryId ? snapshot.branch.entries.at(-1)?.id : host.ctx.sessionManager.getLeafId()) ?? "";
	const coverage: Coverage = {
		model: modelName(model),
		leafId,
		firstKeptEntryId: plan.firstKeptEntryId ?? leafId,
		tokens: plan.requestTokens - snapshot.promptTokens,
		onCheckpoint: snapshot.carried !== undefined,
		blockedImages: snapshot.blocksImages,
		promptWasEdited: isPromptEdited(snapshot),
	};

	const line = lines.open(model);
	const work = make(plan, gatherSource(owners, snapshot, plan, line), line).then((made): Outcome => {
		const native = learnFrom(made, owners, snapshot, plan, line);
		if (made.summary.status === "rejected") return failedOutcome(made.summary.reason, line);
		// Once the old checkpoint has been refused, the summary comes from a transcript and owes it nothing.
		const onCheckpoint = coverage.onCheckpoint && !wasRefused(made);
		const usages = { nativeUsage: line.billed("native"), portableUsage: line.billed("portable") };
		const { summary, elapsedMs } = made;
		return {
			type: "ready",
			result: { coverage: { ...coverage, onCheckpoint }, summary: summary.value, native, ...usages, elapsedMs },
		};
	});
	slot.start({ coverage, payload: plan.turn?.payload, isAskedFor }, line, work);
}

function failedOutcome(error: unknown, line: Line): Outcome {
	const mayPass = error instanceof Failure && error.retryAfterMs !== undefined;
	const retryAt = mayPass ? Date.now() + RETRY_AFTER_OUTAGE_MS : undefined;
	return { type: "failed", reason: line.describe(error), isFinal: kindOf(error) === "quota", retryAt };
}

function learnFrom(
	made: Made,
	{ host, routes, replayer }: Owners,
	snapshot: Snapshot,
	plan: Plan,
	line: Line,
): Result["native"] {
	const { model, compacted, carried } = snapshot;
	if (plan.native.type === "declined") return plan.native;
	if (host.isClosed) return declined();
	const protocol = plan.native.adapter.id;
	if (made.native.status === "fulfilled" && made.native.value) {
		const { checkpoint } = made.native.value;
		routes.noteCheckpoint(
			model,
			protocol,
			Math.min(checkpoint.tokens, line.billed("native")?.output ?? 0),
			carried !== undefined,
		);
		return { type: "checkpoint", checkpoint };
	}
	if (wasRefused(made)) {
		// The notice about retiring already says that the summary is used.
		replayer.retireRefused(compacted?.entry.id, model);
		return declined("the provider refused the previous checkpoint", "never");
	}
	const error: unknown = made.native.status === "rejected" ? made.native.reason : undefined;
	// If the summary failed too, or we stopped the line, the fault is not the native half's.
	const isToBlame = made.summary.status === "fulfilled" && (!line.signal.aborted || kindOf(error) === "deadline");
	const remedy = isToBlame ? routes.noteFailure(model, protocol, error) : undefined;
	return declined([line.describe(error), remedy].filter(Boolean).join(". "));
}

function wasRefused({ native }: Made): boolean {
	return native.status === "rejected" && kindOf(native.reason) === "refused";
}
