import type { SessionBeforeCompactEvent, SessionBeforeCompactResult } from "@earendil-works/pi-coding-agent";
import { describe } from "../failure.ts";
import { readBranch } from "../storage/branch.ts";
import { readCompacted } from "../storage/compacted.ts";
import { readDetails } from "../storage/details.ts";
import { buildEntry } from "./job/entry.ts";
import { Job } from "./job/job.ts";
import { planNative, planSummary } from "./plan/plan.ts";
import { isUnchangedSince, readSituation, tailTokensFrom } from "./plan/situation.ts";
import { takePrepared } from "./prepare-ahead.ts";
import type { Declined } from "./registry.ts";
import { announceRoute } from "./replay/replay.ts";
import type { Session } from "./session.ts";

/** No result at all means that Pi compacts as it would without us. */
type Result = SessionBeforeCompactResult | undefined;

/** Answers `session_before_compact`. It never throws, because Pi would take that as leave to summarise a placeholder. */
export async function compact(session: Session, event: SessionBeforeCompactEvent): Promise<Result> {
	const askedAt = Date.now();
	let job: Job | undefined;
	try {
		job = await findJob(session, event);
		return job && (await finishJob(session, job, event, askedAt));
	} catch (error) {
		job?.discard(event.signal.aborted ? "the user cancelled" : "its summary failed");
		if (event.signal.aborted || session.isClosed) return { cancel: true };
		return fallBack(session, event, job ? job.work.describe(error) : describe(error));
	}
}

/** The job prepared in the background, or a new one, or none if Pi will do as well by itself. */
async function findJob(session: Session, event: SessionBeforeCompactEvent): Promise<Job | undefined> {
	await session.preparing;
	const { model } = session.ctx;
	if (!model) throw new Error("no model is selected");
	const situation = readSituation(session, model);
	const tailTokens = tailTokensFrom(situation, event.preparation.firstKeptEntryId) ?? situation.keepRecentTokens;
	const wish = { tailTokens, growthToCome: 0, instructions: event.customInstructions };

	const prepared = await takePrepared(session, situation, wish);
	if (prepared) return prepared;
	const native = await planNative(session, situation, wish);
	if ("cut" in native) return new Job(session, native);

	const { compacted } = situation;
	const hasPlaceholder = compacted !== undefined && compacted.summary !== compacted.entry.summary;
	const isOurRoute = native.reason !== undefined && !native.isOverride;
	const summaryOnly = (hasPlaceholder || isOurRoute) && planSummary(session, situation, event, native, hasPlaceholder);
	if (summaryOnly) return new Job(session, summaryOnly);
	warnNoCheckpoint(session, native);
	return undefined;
}

async function finishJob(
	session: Session,
	job: Job,
	event: SessionBeforeCompactEvent,
	askedAt: number,
): Promise<Result> {
	job.work.stopOn(event.signal);
	const halves = await job.halves.finally(job.work.showProgress("compacting"));
	event.signal.throwIfAborted();

	// Pi accepts any first kept entry, and silently drops the tail if that entry is not on the branch.
	const now = readSituation(session, job.plan.model);
	if (!isUnchangedSince(now.branch, job.leafId, job.plan.firstKeptEntryId)) {
		job.discard("the history changed");
		session.notices.alert("Compaction was cancelled, because the history changed while it ran. Nothing is lost.");
		return { cancel: true };
	}

	const { tokensBefore } = event.preparation;
	const compaction = buildEntry(job, halves, now, { tokensBefore, waitedMs: Date.now() - askedAt });
	if (job.plan.adapter) session.forecast.lastCompactionMs = halves.elapsedMs;
	// Later handlers, and Pi itself if one of them overrules us, read this object. They must not meet a placeholder.
	if (now.compacted?.importedFrom) event.preparation.previousSummary = compaction.summary;
	session.handedOver = { job, details: compaction.details };
	return { compaction };
}

/** We have no summary. Pi's own compaction takes over, unless it would mistake a placeholder for the history. */
function fallBack(session: Session, event: SessionBeforeCompactEvent, reason: string): Result {
	const compacted = readCompacted(readBranch(session.ctx.sessionManager));
	if (compacted?.summary !== undefined) event.preparation.previousSummary = compacted.summary;
	if (!compacted || compacted.summary !== undefined) {
		session.warn(`No summary could be made (${reason}), so Pi's own compaction runs.`);
		return undefined;
	}
	const problem = `${compacted.importedFrom} left only a placeholder, and no real summary could be made (${reason})`;
	if (session.settings.allowLossyNativeFallback) {
		session.notices.alert(`${problem}. Compacting anyway, as allowed: the model can no longer read that history.`);
		return undefined;
	}
	session.notices.alert(
		`Compaction was cancelled: ${problem}. Nothing is lost. Run /compact again, perhaps on another model, or set ` +
			'"allowLossyNativeFallback": true to go on without that history.',
	);
	return { cancel: true };
}

/** Answers `session_compact`. Its event can name an older entry with the same summary, so the branch is read instead. */
export async function confirm(session: Session): Promise<void> {
	session.discardPrepared("another compaction came first");
	const branch = readBranch(session.ctx.sessionManager);
	const { handedOver } = session;
	const details = readDetails(branch.compaction?.details);
	if (handedOver && details && details === handedOver.details) {
		session.handedOver = undefined;
		const { plan } = handedOver.job;
		warnNoCheckpoint(session, { ...plan.checkpoint, reason: details.fallbackReason });
		if (plan.threshold > 0 && details.tokensAfter > plan.threshold) {
			session.warn(
				"Compacting frees too little on this window. Lower Pi's compaction.keepRecentTokens or reserveTokens.",
			);
		}
		if (session.settings.notify) {
			const form = details.checkpoint ? `a ${details.checkpoint.protocol} checkpoint and a summary` : "a summary";
			session.notices.inform(`Compacted into ${form}: about ${details.tokensAfter} tokens remain.`);
		}
	} else if (handedOver) {
		session.discardHandedOver();
		session.reportRival("another extension");
	}
	await announceRoute(session, branch, false);
}

function warnNoCheckpoint(session: Session, { reason, important }: Declined): void {
	if (!reason) return;
	const text = `Compacting to a text summary without a checkpoint: ${reason}.`;
	if (important) session.notices.warnOnce(text);
	else session.warn(text);
}
