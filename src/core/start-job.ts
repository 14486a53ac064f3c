import { kindOf } from "../failure.ts";
import { modelName } from "../identity/route.ts";
import { appendRecord } from "../storage/records.ts";
import { type Coverage, declined, type Result } from "../storage/result.ts";
import { gatherSource } from "./gather-source.ts";
import { Line } from "./line/line.ts";
import { make } from "./make/make.ts";
import type { Owners } from "./owners.ts";
import { isPromptEdited } from "./policy/hidden.ts";
import type { Plan } from "./policy/plan.ts";
import type { Snapshot } from "./policy/snapshot.ts";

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
	const [text, made] = make(plan, gatherSource(owners, snapshot, plan, line), line);

	const learnFromNative = async (protocol: string): Promise<Result["native"]> => {
		try {
			const { checkpoint } = (await made) ?? {};
			if (!checkpoint) return declined();
			const tokens = Math.min(checkpoint.tokens, line.billed("native")?.output ?? 0);
			routes.noteCheckpoint(model, protocol, tokens, carried !== undefined);
			return { type: "checkpoint", checkpoint };
		} catch (error) {
			if (kindOf(error) === "refused") {
				// The summary will come from a transcript, and owe the old checkpoint nothing. Retiring has its own notice.
				coverage.onCheckpoint = false;
				replayer.retireRefused(snapshot.compacted?.entry.id, model);
				return declined("the provider refused the previous checkpoint", "never");
			}
			// If the summary fails too, or we stopped the line, the fault is not the native half's.
			await text;
			const isToBlame = !line.signal.aborted || kindOf(error) === "deadline";
			const remedy = isToBlame && routes.noteFailure(model, protocol, error);
			return declined([line.describe(error), remedy].filter(Boolean).join(". "));
		}
	};

	const half = plan.native.type === "wanted" ? learnFromNative(plan.native.adapter.id) : plan.native;
	const work = Promise.all([text, half]).then(([summary, native]): Result => {
		const usages = { nativeUsage: line.billed("native"), portableUsage: line.billed("portable") };
		return { coverage, summary, native, ...usages, elapsedMs: Date.now() - start };
	});
	slot.start({ coverage, payload: plan.turn?.payload, isAskedFor }, line, work);
}
