import type { CompactionResult } from "@earendil-works/pi-coding-agent";
import { type Details, FORMAT } from "../../storage/details.ts";
import { roomForCheckpoint, type Situation, tailTokensFrom } from "../plan/situation.ts";
import { collectFileLists, withFileLists } from "./file-lists.ts";
import type { Halves, Job } from "./job.ts";

/** Shapes both halves into one compaction entry, leaving out a checkpoint that would not pay for its place. */
export function buildEntry(
	{ plan, work }: Job,
	{ summary: text, native, elapsedMs }: Halves,
	now: Situation,
	{ tokensBefore, waitedMs }: { tokensBefore: number; waitedMs: number },
): CompactionResult<Details> & { details: Details } {
	const fileLists = collectFileLists(plan);
	// Pi drops lone surrogates on the way out, and replay has to find this text again.
	const summary = withFileLists(text, fileLists).toWellFormed();
	const tailTokens = tailTokensFrom(now, plan.firstKeptEntryId) ?? 0;

	const made = "checkpoint" in native ? native.checkpoint : undefined;
	const tooLarge = made && whyTooLarge(made.tokens, plan.coveredTokens, roomForCheckpoint(now, tailTokens));
	const checkpoint = tooLarge ? undefined : made;
	const details: Details = {
		...FORMAT,
		checkpoint,
		fallbackReason: "checkpoint" in native ? tooLarge : native.reason,
		nativeUsage: work.billed("native"),
		portableUsage: work.billed("portable"),
		...fileLists,
		tokensAfter: now.promptTokens + (checkpoint?.tokens ?? Math.ceil(summary.length / 4)) + tailTokens,
		elapsedMs,
		waitedMs,
	};
	return { summary, firstKeptEntryId: plan.firstKeptEntryId, tokensBefore, usage: work.billed(), details };
}

function whyTooLarge(tokens: number, coveredTokens: number, room: number): string | undefined {
	if (tokens >= coveredTokens) return "the checkpoint is no smaller than what it covers";
	return tokens > room ? "the checkpoint would leave too little of the window" : undefined;
}
