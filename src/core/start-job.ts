import { kindOf } from "../failure.ts";
import { modelName } from "../identity/route.ts";
import { appendRecord } from "../storage/records.ts";
import { type Coverage, declined, type Result } from "../storage/result.ts";
import { gatherSource } from "./gather-source.ts";
import { Line } from "./line/line.ts";
import { type Made, make } from "./make/make.ts";
import type { Owners } from "./owners.ts";
import { isPromptEdited } from "./policy/hidden.ts";
import type { Plan } from "./policy/plan.ts";
import type { Snapshot } from "./policy/snapshot.ts";

/** The notice about retiring already says that the summary is used. */
const REFUSED = declined("the provider refused the previous checkpoint", "never");

/** Carries out a plan in the slot, and tells the other owners what it showed about the route. */
export function startJob(owners: Owners, snapshot: Snapshot, plan: Plan, isAskedFor: boolean): void {
	const { host, connector, slot, routes, replayer } = owners;
	const { model, carried } = snapshot;
	const start = Date.now();
	if (!isAskedFor) host.notices.keepWarnings();
	if (plan.writer.type === "declined" && plan.writer.reason) host.warn(`${plan.writer.reason}.`);
	// A compaction that keeps no message still has to name a first kept entry.
	if (plan.firstKeptEntryId === undefined) appendRecord(host.pi, "cut", {});
	const leafId = (plan.firstKeptEntryId ? snapshot.branch : host.branch).entries.at(-1)?.id ?? "";
	const coverage: Coverage = {
		model: modelName(model),
		leafId,
		firstKeptEntryId: plan.firstKeptEntryId ?? leafId,
		tokens: plan.requestTokens - snapshot.promptTokens,
		onCheckpoint: carried !== undefined,
		blockedImages: snapshot.blocksImages,
		promptWasEdited: isPromptEdited(snapshot),
	};
	const line = new Line(connector, model);

	const learnFrom = ({ summary, native }: Made, protocol: string): Result["native"] => {
		if (host.isClosed) return declined();
		if (native.status === "fulfilled") {
			if (!native.value) return declined();
			const { checkpoint } = native.value;
			const tokens = Math.min(checkpoint.tokens, line.billed("native")?.output ?? 0);
			routes.noteCheckpoint(model, protocol, tokens, carried !== undefined);
			return { type: "checkpoint", checkpoint };
		}
		if (kindOf(native.reason) === "refused") {
			replayer.retireRefused(snapshot.compacted?.entry.id, model);
			return REFUSED;
		}
		// If the summary failed too, or we stopped the line, the fault is not the native half's.
		const isToBlame = summary.status === "fulfilled" && (!line.signal.aborted || kindOf(native.reason) === "deadline");
		const remedy = isToBlame && routes.noteFailure(model, protocol, native.reason);
		return declined([line.describe(native.reason), remedy].filter(Boolean).join(". "));
	};

	const work = make(plan, gatherSource(owners, snapshot, plan, line), line).then((made): Result => {
		const native = plan.native.type === "wanted" ? learnFrom(made, plan.native.adapter.id) : plan.native;
		if (made.summary.status === "rejected") throw made.summary.reason;
		// Once the old checkpoint has been refused, the summary comes from a transcript and owes it nothing.
		const covered = { ...coverage, onCheckpoint: coverage.onCheckpoint && native !== REFUSED };
		const usages = { nativeUsage: line.billed("native"), portableUsage: line.billed("portable") };
		return { coverage: covered, summary: made.summary.value, native, ...usages, elapsedMs: Date.now() - start };
	});
	slot.start({ coverage, payload: plan.turn?.payload, isAskedFor }, line, work);
}
