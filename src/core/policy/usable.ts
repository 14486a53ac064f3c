import { findMismatch } from "../../identity/identity.ts";
import { modelName } from "../../identity/route.ts";
import { isUnchangedSince } from "../../storage/branch.ts";
import type { Result } from "../../storage/result.ts";
import { startingPoint } from "./forecast.ts";
import { coversHidden } from "./hidden.ts";
import { addedSince, growthToLimit, LONGEST_USUAL_TAIL, type TailBounds, tailFrom } from "./sizes.ts";
import type { Job, Snapshot } from "./snapshot.ts";

/** Why a job or its result no longer matches this conversation, or `undefined` if it still does. */
export function whyStale(snapshot: Snapshot, job: Job, result: Result | undefined): string | undefined {
	const { coverage, payload } = job;
	const { model, branch, compacted, identity } = snapshot;
	if (coverage.model !== modelName(model)) return "the model changed";
	if (!isUnchangedSince(branch, coverage.leafId, coverage.firstKeptEntryId)) return "the history changed";
	if (job.isAwaited) return undefined;

	if (snapshot.leftToOthers) return "compacting is left to others";
	if (coverage.onCheckpoint && compacted?.retired !== undefined) return "the checkpoint was retired";
	if (snapshot.blocksImages && !coverage.blockedImages) return "images have since been blocked";
	if (coverage.instructions !== snapshot.instructionsDigest) return 'the "instructions" setting changed';
	const holdsHidden = payload
		? snapshot.holdsHiddenText(payload)
		: coversHidden(snapshot, coverage, { withPrompt: !coverage.promptWasEdited });
	if (holdsHidden) return "part of it has since been hidden";
	const issuer = result?.native.type === "checkpoint" && result.native.checkpoint.identity;
	if (issuer && (!identity || findMismatch(issuer, identity))) return "the account or endpoint changed";
	return coverage.idleAt !== undefined && hasWorkGoneOn(snapshot, job) ? "work went on after the break" : undefined;
}

/** Whether a result made over a break would now leave too long a tail, at the next break or at a limit that is near. */
function hasWorkGoneOn(snapshot: Snapshot, { coverage }: Job): boolean {
	if (addedSince(snapshot, coverage.leafId) === 0) return false;
	const toCome = snapshot.contextTokens >= startingPoint(snapshot) ? growthToLimit(snapshot) : 0;
	return tailFrom(snapshot, coverage.firstKeptEntryId) + toCome > snapshot.keepRecentTokens * LONGEST_USUAL_TAIL;
}

/**
 * Why the tail after a job's cut is too short or too long, if it is. Only a checkpoint's can be too short, since a
 * summary's cut can move back.
 */
export function whyWrongTail(
	snapshot: Snapshot,
	job: Job,
	{ least, most }: TailBounds,
	mayBeShort = false,
): string | undefined {
	const tail = tailFrom(snapshot, job.coverage.firstKeptEntryId);
	if (job.hasCheckpoint && tail < least && !mayBeShort) return "it would keep too little of the recent messages";
	return tail > most ? "the conversation outgrew it" : undefined;
}
