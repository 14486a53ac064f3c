import { findMismatch } from "../../identity/identity.ts";
import { modelName } from "../../identity/route.ts";
import { isUnchangedSince } from "../../storage/branch.ts";
import { hasPlaceholder } from "../../storage/compacted.ts";
import { type Declined, declined, type Result, type SavedResult } from "../../storage/result.ts";
import { startingPoint } from "./forecast.ts";
import { coversHidden } from "./hidden.ts";
import { fittingCut, type Plan, planCompaction } from "./plan.ts";
import { freeRoom, limitOf, maxHeadStart, tailBounds, tailFrom } from "./sizes.ts";
import type { Asked, Job, SlotState, Snapshot, Trigger } from "./snapshot.ts";

export type Decision =
	| { type: "start"; plan: Plan }
	/** Take up a result that was saved on the branch. */
	| { type: "adopt"; job: Job; saved: SavedResult }
	| { type: "apply"; result: Result; savedId: string | undefined }
	/** Nothing to do for now. */
	| { type: "wait"; reason: string }
	/** Empty the slot, and decide again. */
	| { type: "drop"; reason: string }
	/** Compacting is Pi's job, or another extension's. */
	| { type: "leave"; why: Declined }
	/** We tried, and have no summary. */
	| { type: "give-up"; reason: string }
	| { type: "cancel"; reason: string };

/** What to do next about compacting. It reads no clock and does no I/O. */
export function decide(snapshot: Snapshot, slot: SlotState, trigger: Trigger): Decision {
	const isAsked = trigger.type === "asked";
	if (isAsked && !isStillAskedAbout(snapshot, trigger))
		return { type: "cancel", reason: "the history changed while it ran" };
	if (slot.type === "empty") return decideAfresh(snapshot, trigger);
	if (slot.type === "offered") return wait("Pi has the entry");

	const unusable = whyUnusable(snapshot, slot.job, slot.type === "ready" ? slot.result : undefined, trigger);
	if (unusable) return { type: "drop", reason: unusable };
	if (slot.type === "running") return wait("it is being made");
	if (slot.type === "ready") {
		const isDue = isAsked || (trigger.type === "boundary" && hasReachedCompactAt(snapshot, slot.job));
		return isDue ? { type: "apply", result: slot.result, savedId: slot.savedId } : wait("it is ready early");
	}
	if (isAsked && (slot.job.isAskedFor || slot.isFinal)) return { type: "give-up", reason: slot.reason };
	// A failed job holds its place for a while, so that it is not paid for again after every turn.
	const { now, keepRecentTokens, density } = snapshot;
	const growth = (tailFrom(snapshot, slot.job.coverage.firstKeptEntryId) - keepRecentTokens) * density;
	const mayRetry = isAsked || now >= (slot.retryAt ?? Infinity) || growth > maxHeadStart(limitOf(snapshot));
	return mayRetry ? { type: "drop", reason: "its summary failed" } : wait("it failed a moment ago");
}

/** Why nothing is prepared in the background on this route, if nothing is. */
export function whyNotAhead(snapshot: Snapshot): string | undefined {
	const { leftToOthers, autoCompacts, settings, compactAt } = snapshot;
	if (leftToOthers) return leftToOthers.reason ?? "compacting is left to Pi";
	if (!autoCompacts) return "Pi's automatic compaction is off";
	if (!settings.prepareAhead && compactAt === undefined) return '"prepareAhead" is false';
	return snapshot.whyNotBesideTurns;
}

function decideAfresh(snapshot: Snapshot, trigger: Trigger): Decision {
	const { saved, leftToOthers, compacted } = snapshot;
	// Anyone else would summarise another extension's placeholder as if it were the history.
	if (leftToOthers && !(hasPlaceholder(compacted) && trigger.type === "asked"))
		return { type: "leave", why: leftToOthers };
	const job = saved && { coverage: saved.result.coverage, payload: saved.payload, isAskedFor: false };
	// Another extension may have been installed since, and only a turn shows what it does.
	const isInView = snapshot.hasSeenTurn || !snapshot.othersEditRequests;
	if (job && isInView && !whyUnusable(snapshot, job, saved.result, trigger)) return { type: "adopt", job, saved };
	if (trigger.type === "asked") return startNow(snapshot, trigger);
	return trigger.type === "reply" && !trigger.mayBeLast ? startAhead(snapshot) : wait("no more turns may follow");
}

/** Pi accepts any first kept entry, and silently drops the tail if that entry is not on the branch. */
function isStillAskedAbout({ branch }: Snapshot, { branchEntries, preparation }: Asked): boolean {
	return isUnchangedSince(branch, branchEntries.at(-1)?.id, preparation.firstKeptEntryId);
}

function startNow(snapshot: Snapshot, { preparation, reason, customInstructions: instructions }: Asked): Decision {
	const otherwise = fittingCut(snapshot, preparation.firstKeptEntryId, reason === "overflow");
	const tailTokens = tailFrom(snapshot, preparation.firstKeptEntryId);
	const plan = planCompaction(snapshot, { tailTokens, instructions, otherwise });
	return plan ? { type: "start", plan } : { type: "leave", why: declined() };
}

function startAhead(snapshot: Snapshot): Decision {
	const { contextTokens, keepRecentTokens, density, turns } = snapshot;
	const reason = whyNotAhead(snapshot);
	if (reason) return wait(reason);
	if (contextTokens < startingPoint(snapshot)) return wait("the limit is far off");
	if (turns.some((turn) => snapshot.holdsHiddenText(turn.payload))) return wait("another extension keeps pruning");

	// The cut is put where Pi's will be when the limit is reached, or as near to that as the conversation has come.
	const growthToCome = Math.max(0, limitOf(snapshot) - contextTokens) / density;
	const plan = planCompaction(snapshot, { tailTokens: Math.max(0, keepRecentTokens - growthToCome), growthToCome });
	if (!plan) return wait("there is nowhere to cut yet");
	if (!plan.turn && coversHidden(snapshot, plan)) return wait("no request shows what is hidden");
	// Where even a summary frees too little, Pi compacts after every turn and there is nothing to get ahead of.
	const room = freeRoom(snapshot, Math.max(keepRecentTokens, plan.tailTokens + growthToCome));
	return room < maxHeadStart(limitOf(snapshot)) ? wait("compacting frees too little") : { type: "start", plan };
}

function whyUnusable(snapshot: Snapshot, job: Job, result: Result | undefined, trigger: Trigger): string | undefined {
	const { coverage, payload } = job;
	const { model, branch, compacted, identity } = snapshot;
	if (coverage.model !== modelName(model)) return "the model changed";
	if (!isUnchangedSince(branch, coverage.leafId, coverage.firstKeptEntryId)) return "the history changed";
	if (job.isAskedFor) return undefined;

	if (snapshot.leftToOthers) return "compacting is left to others";
	if (coverage.onCheckpoint && compacted?.retired !== undefined) return "the checkpoint was retired";
	if (snapshot.blocksImages && !coverage.blockedImages) return "images have since been blocked";
	const holdsHidden = payload
		? snapshot.holdsHiddenText(payload)
		: coversHidden(snapshot, coverage, { withPrompt: !coverage.promptWasEdited });
	if (holdsHidden) return "part of it has since been hidden";
	const issuer = result?.native.type === "checkpoint" && result.native.checkpoint.identity;
	if (issuer && (!identity || findMismatch(issuer, identity))) return "the account or endpoint changed";
	if (trigger.type !== "asked") return undefined;
	if (trigger.customInstructions) return "the user gave instructions";

	const tail = tailFrom(snapshot, coverage.firstKeptEntryId);
	const { least, most } = tailBounds(snapshot, tailFrom(snapshot, trigger.preparation.firstKeptEntryId));
	if (tail < least) return "it would keep too little of the recent messages";
	return tail > most ? "the conversation outgrew it" : undefined;
}

function hasReachedCompactAt(snapshot: Snapshot, { coverage }: Job): boolean {
	const { compactAt, autoCompacts, contextTokens, keepRecentTokens } = snapshot;
	if (compactAt === undefined || !autoCompacts || contextTokens < compactAt) return false;
	return tailFrom(snapshot, coverage.firstKeptEntryId) >= tailBounds(snapshot, keepRecentTokens).least;
}

function wait(reason: string): Decision {
	return { type: "wait", reason };
}
