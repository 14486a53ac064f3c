import { isFinishedReply } from "../../storage/branch.ts";
import { estimateMessage } from "../../tokens.ts";
import type { Situation } from "./situation.ts";
import { maxHeadStart } from "./sizes.ts";

/**
 * The context grows in bursts that no average predicts, so a result is planned to be due this far before Pi's
 * threshold.
 */
const ROOM_FOR_BURSTS = 13_000;
const USUAL_COMPACTION_MS = 60_000;
const SAMPLES = 40;

/**
 * How far before Pi's threshold to start, in tokens. Too little means a wait, and too much means more compactions. It is
 * read from the branch, so it needs neither a running process nor usage reports.
 */
export function headStart(situation: Situation): number {
	const { threshold, keepRecentTokens, density } = situation;
	const usual = keepRecentTokens * density + ROOM_FOR_BURSTS;
	return Math.min(maxHeadStart(threshold), Math.max(usual, growthWhileCompacting(situation)));
}

/** The context size at which preparing begins. Before `compactAt`, the growth of one tail is time enough. */
export function startingPoint(situation: Situation): number {
	const { threshold, compactAt = Number.POSITIVE_INFINITY, keepRecentTokens, density } = situation;
	return Math.min(threshold - headStart(situation), compactAt - keepRecentTokens * density);
}

function growthWhileCompacting({ steps, density, compacted }: Situation): number {
	const replies: { position: number; at: number }[] = [];
	let position = 0;
	for (const { message } of steps) {
		position += estimateMessage(message) * density;
		if (isFinishedReply(message)) replies.push({ position, at: message.timestamp });
	}
	const recent = replies.slice(-SAMPLES);
	const intervals = recent.slice(1).map(({ at }, index) => at - (recent[index]?.at ?? at));
	if (intervals.length === 0) return 0;

	const growthPerReply = ((recent.at(-1)?.position ?? 0) - (recent[0]?.position ?? 0)) / intervals.length;
	// The median, because one long pause says nothing about the pace once work resumes.
	const intervalMs = Math.max(1, intervals.toSorted((first, second) => first - second)[intervals.length >> 1] ?? 0);
	// Allow for two more replies: the next chance to start is one reply away, and Pi counts tool results before we do.
	return growthPerReply * ((compacted?.details?.elapsedMs ?? USUAL_COMPACTION_MS) / intervalMs + 2);
}
