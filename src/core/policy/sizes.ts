import type { PiModel } from "../../identity/route.ts";
import { stepsFrom } from "../../storage/branch.ts";
import { estimateSteps } from "../../tokens.ts";
import type { Situation } from "./situation.ts";

// A tail is measured by Pi's estimate, as `keepRecentTokens` is. Every other size is as the provider counts it.

/** Assumed sizes of what has not been made yet. They are on the large side, so that room is not overstated. */
export const GUESSED_TOKENS = { summary: 4000, checkpoint: 14_000 };
/**
 * The shortest tail allowed, as a share of Pi's. A cut falls between requests, so it cannot always be where Pi's is.
 */
const LEAST_SHARE_OF_TAIL = 0.75;
/** As a multiple of `keepRecentTokens`. */
export const LONGEST_USUAL_TAIL = 1.5;
/** A checkpoint that took more of the room that compacting frees would bring the next compaction much closer. */
const CHECKPOINT_SHARE_OF_FREE_ROOM = 0.4;

const SUMMARY = { tokens: 6000, whenAwaited: 3000, shareOfWindow: 0.04, shareOfHistory: 0.25, least: 200 };

/** The size to ask of a summary. One that nobody waits for can be thorough. */
export function summarySize({ contextWindow }: PiModel, historyTokens: number, isAwaited: boolean): number {
	const wanted = isAwaited ? SUMMARY.whenAwaited : SUMMARY.tokens;
	const most = Math.min(contextWindow * SUMMARY.shareOfWindow || Infinity, historyTokens * SUMMARY.shareOfHistory);
	return Math.round(Math.max(SUMMARY.least, Math.min(wanted, most)));
}

/** The context size at which this conversation is compacted. */
export function limitOf({ compactAt, threshold }: Situation): number {
	return compactAt ?? threshold;
}

/** The most that the conversation may grow between preparing a compaction and using it. */
export function maxHeadStart(limit: number): number {
	return limit / 4;
}

/** How much more, by Pi's estimate, the conversation can grow before it reaches `limitOf`. */
export function growthToLimit(situation: Situation): number {
	return Math.max(0, limitOf(situation) - situation.contextTokens) / situation.density;
}

/** The tokens added after an entry, or all of them if the entry is no longer in the context. */
export function addedSince({ branch, steps }: Situation, entryId: string | undefined): number {
	const added = entryId === undefined ? undefined : stepsFrom(branch, entryId);
	return estimateSteps(added?.filter(({ id }) => id !== entryId) ?? steps);
}

/** The verbatim tail that begins at an entry. */
export function tailFrom({ branch }: Situation, entryId: string): number {
	return estimateSteps(stepsFrom(branch, entryId) ?? []);
}

/** The largest tail that fits into `size` along with the system prompt and a summary. */
export function largestTail({ promptTokens, density }: Situation, size: number): number {
	return size > 0 ? (size - promptTokens - Math.min(GUESSED_TOKENS.summary, size / 8)) / density : Infinity;
}

export interface TailBounds {
	least: number;
	wanted: number;
	most: number;
}

/** How short and how long a tail may be, where Pi's would be `wanted`. */
export function tailBounds(situation: Situation, wanted: number): TailBounds {
	const { model, threshold, keepRecentTokens, density } = situation;
	const fitsWindow = largestTail(situation, model.contextWindow);
	const usual = Math.max(wanted, keepRecentTokens);
	const longer = Math.min(usual + maxHeadStart(threshold) / density, largestTail(situation, threshold));
	return {
		least: LEAST_SHARE_OF_TAIL * Math.min(wanted, fitsWindow),
		wanted,
		most: Math.min(fitsWindow, Math.max(longer, usual / LEAST_SHARE_OF_TAIL)),
	};
}

/** What is left below the limit once only the system prompt and a tail remain. */
export function freeRoom(situation: Situation, tail: number): number {
	return limitOf(situation) - situation.promptTokens - tail * situation.density;
}

/**
 * The most tokens that a checkpoint may take. Pi counts only the summary until the next reply, so it would not notice a
 * checkpoint that leaves no room.
 */
export function roomForCheckpoint(situation: Situation, tail: number): number {
	// Judged by the usual tail, so that a planned checkpoint is not discarded because the tail came out a bit longer.
	const share = freeRoom(situation, situation.keepRecentTokens) * CHECKPOINT_SHARE_OF_FREE_ROOM;
	return Math.min(share, freeRoom(situation, tail) * 2 * CHECKPOINT_SHARE_OF_FREE_ROOM);
}
