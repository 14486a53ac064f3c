import { stepsOf } from "../../storage/branch.ts";
import { knownCacheLifetime, lastRequestTime } from "./cache.ts";
import { awaitsToolResult } from "./cut.ts";
import { piTail } from "./pi-cut.ts";
import { addedSince, freeRoom, tailBounds, tailFrom } from "./sizes.ts";
import type { Job, SlotState, Snapshot } from "./snapshot.ts";
import { whyStale, whyWrongTail } from "./usable.ts";

/** Saved as `reason` in the entry's details. */
export type DueReason = "threshold" | "compactAt" | "compactWhenIdle";

/**
 * How far before Pi's threshold a result may be due, as a share of the room that two tails leave. Any earlier would
 * make compactions much more frequent than Pi's.
 */
const MOST_ROOM_GIVEN_UP = 0.25;

/** Why Pi should compact now, before its own threshold, if it should. */
export function whyDue(snapshot: Snapshot, slot: SlotState): DueReason | undefined {
	const { autoCompacts, leftToOthers, lastAttemptId, keepRecentTokens, branch } = snapshot;
	if (!autoCompacts || leftToOthers?.type === "off") return undefined;
	// Pi does not check its threshold while a tool runs, so the caller must be another session that the tool started.
	if (!snapshot.isBetweenRuns && awaitsToolResult(stepsOf(branch))) return undefined;
	if (lastAttemptId && addedSince(snapshot, lastAttemptId) < keepRecentTokens) return undefined;
	if (mayWaitAtCompactAt(snapshot)) return "compactAt";

	if (slot.type !== "ready" || whyStale(snapshot, slot.job, slot.result)) return undefined;
	const isCold = isAfterBreak(snapshot, slot.job);
	if (whyWrongTail(snapshot, slot.job, tailBounds(snapshot, piTail(snapshot)), isCold)) return undefined;
	if (hasReachedCompactAt(snapshot)) return "compactAt";
	if (isCold) return "compactWhenIdle";
	return hasItsTail(snapshot, slot.job) ? "threshold" : undefined;
}

/**
 * Whether to compact at `compactAt` with no result ready. None will be if another extension compacts, or at the start
 * of a print or JSON run.
 */
export function mayWaitAtCompactAt(snapshot: Snapshot): boolean {
	const startsPrintRun = snapshot.addedByRun !== undefined && snapshot.isBetweenRuns;
	return hasReachedCompactAt(snapshot) && (snapshot.leftToOthers !== undefined || startsPrintRun);
}

function hasReachedCompactAt({ contextTokens, compactAt = Infinity }: Snapshot): boolean {
	return contextTokens >= compactAt;
}

/**
 * Whether the context is above `compactWhenIdle` and the cache has expired, so that all of it would cost full price.
 */
export function isAfterBreak(snapshot: Snapshot, { coverage }: Job): boolean {
	const { contextTokens, compactWhenIdle = Infinity, now } = snapshot;
	const renewedAt = Math.max(lastRequestTime(snapshot), coverage.idleAt ?? 0);
	return contextTokens >= compactWhenIdle && now - renewedAt >= (knownCacheLifetime(snapshot) ?? Infinity);
}

/**
 * Whether a result's tail is as long as Pi's. Waiting longer would only keep more verbatim, for every turn to pay for.
 */
function hasItsTail(snapshot: Snapshot, { coverage }: Job): boolean {
	const { settings, compactAt, contextTokens, threshold, keepRecentTokens } = snapshot;
	if (!settings.prepareAhead || compactAt !== undefined || coverage.idleAt !== undefined) return false;
	const isNear = threshold - contextTokens <= freeRoom(snapshot, 2 * keepRecentTokens) * MOST_ROOM_GIVEN_UP;
	// Pi's own tail is mostly a little short of `keepRecentTokens`, and far short of it just after a large result.
	const enough = Math.max(piTail(snapshot), tailBounds(snapshot, keepRecentTokens).least);
	return isNear && tailFrom(snapshot, coverage.firstKeptEntryId) >= enough;
}
