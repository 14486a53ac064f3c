import { isFinishedReply } from "../../storage/branch.ts";
import { estimateMessage } from "../../tokens.ts";
import type { Situation } from "./situation.ts";
import { maxHeadStart } from "./sizes.ts";

/**
 * Growth comes in bursts that no average foretells, so even a slow conversation gets this lead. A long tail costs less
 * on a large window, where compactions are rare. The figures were tuned with `npm run bench -- pace`.
 */
const BURST_LEAD = { shareOfThreshold: 1 / 6, least: 24_000, most: 40_000 };
const USUAL_COMPACTION_MS = 60_000;
const SAMPLES = 40;

/**
 * How far before Pi's threshold to start, in tokens. Too short a lead means a wait; too long a lead leaves a verbatim
 * tail that later turns pay for. It is read from the branch, so it needs neither a running process nor usage reports.
 */
export function headStart(situation: Situation): number {
	const { threshold } = situation;
	const { shareOfThreshold, least, most } = BURST_LEAD;
	const forBursts = Math.min(most, Math.max(least, threshold * shareOfThreshold));
	return Math.min(maxHeadStart(threshold), Math.max(forBursts, growthWhileCompacting(situation)));
}

/** The context size at which preparing begins. With `compactAt`, the tail that stays anyway is lead enough. */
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
	// Two more replies: the next chance to start is one away, and Pi counts tool results before we see them.
	return growthPerReply * ((compacted?.details?.elapsedMs ?? USUAL_COMPACTION_MS) / intervalMs + 2);
}
