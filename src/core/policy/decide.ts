import { isUnchangedSince } from "../../storage/branch.ts";
import { hasPlaceholder } from "../../storage/compacted.ts";
import { declined, type Result, type SavedResult } from "../../storage/result.ts";
import { isWarm, knownCacheLifetime } from "./cache.ts";
import { isAfterBreak, mayWaitAtCompactAt } from "./due.ts";
import { startingPoint } from "./forecast.ts";
import { coversHidden, keepsEditingHistory } from "./hidden.ts";
import { fittingCut, piTail } from "./pi-cut.ts";
import { type Goal, type Plan, planCompaction } from "./plan.ts";
import {
	freeRoom,
	growthToLimit,
	LONGEST_USUAL_TAIL,
	limitOf,
	maxHeadStart,
	type TailBounds,
	tailBounds,
	tailFrom,
} from "./sizes.ts";
import type { Asked, Job, SlotState, Snapshot, Trigger } from "./snapshot.ts";
import { whyStale, whyWrongTail } from "./usable.ts";

export type Decision =
	| { type: "start"; plan: Plan }
	/** Put a result that was saved on the branch into the slot. */
	| { type: "adopt"; job: Job; saved: SavedResult }
	/** Hand a result to Pi. Its coverage ends at the cut. */
	| { type: "apply"; result: Result; savedId: string | undefined }
	/** Nothing to do for now. */
	| { type: "wait"; reason: string }
	/** Empty the slot, and decide again. */
	| { type: "drop"; reason: string }
	/** Compacting is Pi's job, or another extension's. */
	| { type: "leave"; reason: string }
	/** We tried, and have no summary. */
	| { type: "give-up"; reason: string }
	| { type: "cancel"; reason: string };

/** What to do next about compacting. It reads no clock and does no I/O. */
export function decide(snapshot: Snapshot, slot: SlotState, trigger: Trigger): Decision {
	const isAsked = trigger.type === "asked";
	if (isAsked && !isStillAskedAbout(snapshot, trigger)) {
		return { type: "cancel", reason: "the history changed while it ran" };
	}
	if (slot.type === "empty") return decideAfresh(snapshot, trigger);
	if (slot.type === "offered") return wait("Pi has the entry");

	const unusable = whyUnusable(snapshot, slot.job, slot.type === "ready" ? slot.result : undefined, trigger);
	if (unusable) return { type: "drop", reason: unusable };
	if (slot.type === "running") return wait("it is being made");
	if (slot.type === "ready") {
		if (!isAsked) return wait("it is ready early");
		return { type: "apply", result: withFinalCut(snapshot, slot.job, slot.result, trigger), savedId: slot.savedId };
	}
	if (isAsked && (slot.job.isAwaited || slot.isFinal)) return { type: "give-up", reason: slot.reason };
	// A failed job stays in the slot for a while, so that it is not retried and paid for after every turn.
	const { now, keepRecentTokens, density } = snapshot;
	const growth = (tailFrom(snapshot, slot.job.coverage.firstKeptEntryId) - keepRecentTokens) * density;
	const mayRetry = isAsked || now >= (slot.retryAt ?? Infinity) || growth > maxHeadStart(limitOf(snapshot));
	return mayRetry ? { type: "drop", reason: "its summary failed" } : wait("it failed a moment ago");
}

/** Why nothing is prepared in the background near the limit, if nothing is. */
export function whyNotAhead(snapshot: Snapshot): string | undefined {
	const { settings, compactAt, whyNotBesideTurns } = snapshot;
	const isOff = !settings.prepareAhead && compactAt === undefined;
	const obstacle = whyNothingIsPrepared(snapshot) ?? (isOff ? '"prepareAhead" is false' : whyNotBesideTurns);
	return obstacle ?? (keepsEditingHistory(snapshot) ? "another extension keeps editing the history" : undefined);
}

/** Why `compactWhenIdle` has no effect with this model, or `undefined` if it works. */
export function whyNotWhenIdle(snapshot: Snapshot): string | undefined {
	const isKnown = knownCacheLifetime(snapshot) !== undefined;
	return whyNothingIsPrepared(snapshot) ?? (isKnown ? undefined : "this model's cache lifetime is not published");
}

/** About the size at which the next automatic compaction comes. */
export function nextCompactionAt(snapshot: Snapshot): number {
	const { threshold, compactAt, leftToOthers, canCompactEarly, keepRecentTokens, density } = snapshot;
	if (!canCompactEarly) return threshold;
	if (compactAt !== undefined && leftToOthers?.type === "extension") return compactAt;
	if (whyNotAhead(snapshot)) return threshold;
	return compactAt ?? Math.min(threshold, startingPoint(snapshot) + keepRecentTokens * density);
}

function whyNothingIsPrepared({ leftToOthers, autoCompacts }: Snapshot): string | undefined {
	return leftToOthers?.reason ?? (autoCompacts ? undefined : "Pi's automatic compaction is off");
}

function decideAfresh(snapshot: Snapshot, trigger: Trigger): Decision {
	const { saved, leftToOthers, compacted, hasSeenTurn, editorsDigest } = snapshot;
	// Pi or another extension would summarise an imported placeholder as if it were the history, so we never leave one.
	if (leftToOthers && !(hasPlaceholder(compacted) && trigger.type === "asked")) {
		return { type: "leave", reason: leftToOthers.reason };
	}
	if (saved) {
		const { coverage, native } = saved.result;
		const job = { coverage, payload: saved.payload, isAwaited: false, hasCheckpoint: native.type === "checkpoint" };
		// If another extension has been installed or updated since, only a turn shows what it hides.
		const isInView = hasSeenTurn || editorsDigest === undefined || editorsDigest === coverage.editors;
		if (isInView && !whyUnusable(snapshot, job, saved.result, trigger)) return { type: "adopt", job, saved };
	}
	switch (trigger.type) {
		case "asked":
			return startNow(snapshot, trigger);
		case "reply":
			return trigger.mayBeLast ? wait("no more turns may follow") : startAhead(snapshot);
		case "idle":
			return startWhenIdle(snapshot);
		case "review":
			return wait("only a reply starts work");
	}
}

/**
 * Whether the history is still the one that Pi asked about. Pi accepts any first kept entry, and silently drops the
 * tail if that entry is not on the branch.
 */
function isStillAskedAbout({ branch }: Snapshot, { branchEntries, preparation }: Asked): boolean {
	return isUnchangedSince(branch, branchEntries.at(-1)?.id, preparation.firstKeptEntryId);
}

function startNow(snapshot: Snapshot, asked: Asked): Decision {
	const isNeedless = asked.isEarly && snapshot.contextTokens <= snapshot.threshold && !mayWaitAtCompactAt(snapshot);
	if (isNeedless)
		return { type: "cancel", reason: "the one that was prepared no longer holds, and there is time for another" };
	const plan = planCompaction(snapshot, {
		purpose: asked.reason === "manual" ? "manual" : "automatic",
		tail: tailAskedFor(snapshot, asked),
		instructions: asked.customInstructions,
		piCut: fittingCut(snapshot, asked),
	});
	return plan ? { type: "start", plan } : { type: "leave", reason: "there is nowhere to cut" };
}

function startAhead(snapshot: Snapshot): Decision {
	const { contextTokens, keepRecentTokens, addedByRun = Infinity } = snapshot;
	const reason = whyNotAhead(snapshot);
	if (reason) return wait(reason);
	if (contextTokens < startingPoint(snapshot)) return wait("the limit is far off");
	if (addedByRun < keepRecentTokens) return wait("this run may be a short one");

	// The cut is put where Pi's will be when the limit is reached, or as near to that as the messages so far allow.
	const growthToCome = Math.min(keepRecentTokens, growthToLimit(snapshot));
	const tail = tailBounds(snapshot, piTail({ ...snapshot, keepRecentTokens: keepRecentTokens - growthToCome }));
	return startInBackground(snapshot, { purpose: "ahead", tail, growthToCome });
}

function startWhenIdle(snapshot: Snapshot): Decision {
	const { contextTokens, compactWhenIdle = Infinity, keepRecentTokens, steps } = snapshot;
	const reason = whyNotWhenIdle(snapshot);
	if (reason) return wait(reason);
	if (contextTokens < compactWhenIdle) return wait('the context is below "compactWhenIdle"');
	const lastReply = steps.findLast(({ kept, message }) => !kept && message.role === "assistant");
	if (!isWarm(snapshot, lastReply)) return wait("the cache has already expired");
	const tail = { ...tailBounds(snapshot, keepRecentTokens), most: keepRecentTokens * LONGEST_USUAL_TAIL };
	return startInBackground(snapshot, { purpose: "idle", tail });
}

function startInBackground(snapshot: Snapshot, goal: Goal): Decision {
	if (snapshot.turns.some((turn) => snapshot.holdsHiddenText(turn.payload)))
		return wait("another extension keeps pruning");
	const plan = planCompaction(snapshot, goal);
	if (!plan) return wait("there is nowhere to cut yet");
	if (!plan.turn && coversHidden(snapshot, plan)) return wait("no request shows what is hidden");
	// If even a summary frees too little, Pi compacts after every turn, and there is no time to prepare anything.
	const room = freeRoom(snapshot, Math.max(snapshot.keepRecentTokens, plan.tailTokens + (goal.growthToCome ?? 0)));
	return room < maxHeadStart(limitOf(snapshot)) ? wait("compacting frees too little") : { type: "start", plan };
}

function whyUnusable(snapshot: Snapshot, job: Job, result: Result | undefined, trigger: Trigger): string | undefined {
	const stale = whyStale(snapshot, job, result);
	if (stale || job.isAwaited) return stale;
	// Until Pi asks, a tail that is too short may still grow.
	if (trigger.type !== "asked") return whyWrongTail(snapshot, job, tailBounds(snapshot, piTail(snapshot)), true);
	if (trigger.customInstructions) return "the user gave instructions";
	return whyWrongTail(snapshot, job, tailAskedFor(snapshot, trigger), trigger.isEarly && isAfterBreak(snapshot, job));
}

/** After an overflow the tail is no longer than Pi's, since Pi retries only once and the limit may be on bytes. */
function tailAskedFor(snapshot: Snapshot, asked: Asked): TailBounds {
	if (asked.reason !== "overflow") return tailBounds(snapshot, tailFrom(snapshot, asked.preparation.firstKeptEntryId));
	const most = fittingCut(snapshot, asked)?.tailTokens ?? 0;
	return { ...tailBounds(snapshot, most), most };
}

/**
 * A summary alone takes Pi's cut, but never one past the last message that it saw. A checkpoint is left out if a break
 * made the result due before its tail was long enough.
 */
function withFinalCut(snapshot: Snapshot, job: Job, result: Result, asked: Asked): Result {
	const { coverage } = result;
	const lacksTail = !job.isAwaited && whyWrongTail(snapshot, job, tailAskedFor(snapshot, asked));
	const native = lacksTail ? declined(lacksTail, "never") : result.native;
	const { firstKeptEntryId, tailTokens = 0 } = fittingCut(snapshot, asked) ?? {};
	const keepsMore = firstKeptEntryId !== undefined && tailTokens > tailFrom(snapshot, coverage.firstKeptEntryId);
	return native.type === "declined" && keepsMore
		? { ...result, native, coverage: { ...coverage, firstKeptEntryId } }
		: result;
}

function wait(reason: string): Decision {
	return { type: "wait", reason };
}
