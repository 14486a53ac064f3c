import type { CompactionResult } from "@earendil-works/pi-coding-agent";
import { type Step, stepsFrom } from "../../storage/branch.ts";
import { type Details, FORMAT } from "../../storage/details.ts";
import { type Result, TOO_LARGE } from "../../storage/result.ts";
import { stringsOf } from "../../strings.ts";
import { estimateText, tokensAtMost } from "../../tokens.ts";
import { sumUsage } from "../../usage.ts";
import type { Situation } from "../policy/situation.ts";
import { freeRoom, roomForCheckpoint, tailFrom } from "../policy/sizes.ts";
import { collectFileLists, writeFileLists } from "./file-lists.ts";
import { listPrompts } from "./past-prompts.ts";
import { withoutRecord, writeRecord } from "./record.ts";

/** What Pi needs to save a compaction. */
export type Entry = Omit<CompactionResult, "tokensBefore"> & { details: Details };

/** What has to be read from the session, or asked of other extensions. */
export interface Gathered extends Pick<Details, "recordPlace" | "removesRecord"> {
	/** Everything that the entry and the compactions before it cover, as the other extensions let the model see it. */
	history: readonly Step[];
	/** These stay out of the record and the file lists. */
	withheldIds?: ReadonlySet<string>;
	/** The prompts that an extension sent as the user. */
	injectedIds?: ReadonlySet<string>;
}

export interface Circumstances extends Gathered, Pick<Details, "reason" | "waitedMs" | "preparedId"> {
	offersRecall: boolean;
	/** The route gets the summary after the checkpoint. */
	keepsSummary: boolean;
}

const RECORD = { mostTokens: 4000, shareOfWindow: 0.02, shareOfFreeRoom: 0.05, neverBelow: 1000 };

/** Appends the record and the file lists to the summary, and leaves out a checkpoint that is too large to be useful. */
export function buildEntry(result: Result, now: Situation, circumstances: Circumstances): Entry {
	const { coverage, native, nativeUsage, portableUsage, elapsedMs } = result;
	const { history, withheldIds, injectedIds, recordPlace, offersRecall, keepsSummary, ...facts } = circumstances;
	const { firstKeptEntryId } = coverage;
	const { density } = now;

	const recordTokens = recordSize(now);
	const isShown = ({ id }: Step): boolean => !withheldIds?.has(id);
	const fileLists = collectFileLists({ ...now, steps: now.steps.filter(isShown) }, firstKeptEntryId, recordTokens / 2);
	const files = writeFileLists(fileLists);
	const prompts = listPrompts(history, { withheldIds, injectedIds });
	const recordOptions = { maxTokens: recordTokens - tokensAtMost(files), offersRecall };
	const hasNewerPrompt = stepsFrom(now.branch, firstKeptEntryId)?.some(({ message }) => message.role === "user");
	const record = writeRecord(prompts, { ...recordOptions, hasNewerPrompt });
	// Pi drops lone surrogates on the way out, and replay has to find this text again.
	const summary = (withoutRecord(result.summary) + record + files).toWellFormed();

	const tail = tailFrom(now, firstKeptEntryId);
	const received = native.type === "checkpoint" ? native.checkpoint : undefined;
	const tooLarge = received && whyTooLarge(received.tokens, coverage.tokens, roomForCheckpoint(now, tail));
	const checkpoint = tooLarge ? undefined : received;
	const beside =
		checkpoint &&
		writeRecord(prompts, {
			...recordOptions,
			hasNewerPrompt: hasNewerPrompt || recordPlace === "before-prompt",
			held: new Set(stringsOf(checkpoint.state)),
		});
	const recordBeside = checkpoint && (beside + files).trim().toWellFormed();
	const clearText = checkpoint && !keepsSummary ? (recordBeside ?? "") : summary;
	const details: Details = {
		...FORMAT,
		checkpoint,
		fallbackReason: native.type === "declined" ? native.reason : tooLarge,
		nativeUsage,
		portableUsage,
		...fileLists,
		recordBeside: recordBeside || undefined,
		recordPlace: recordBeside ? recordPlace : undefined,
		tokensAfter: Math.round(now.promptTokens + (checkpoint?.tokens ?? 0) + (estimateText(clearText) + tail) * density),
		elapsedMs,
		...facts,
	};
	const usage = facts.preparedId ? undefined : sumUsage([nativeUsage, portableUsage]);
	return { summary, firstKeptEntryId, details, usage };
}

/**
 * The record's budget. Where compacting frees little, as with dense text, a full record would hasten the next
 * compaction.
 */
function recordSize(now: Situation): number {
	const spare = freeRoom({ ...now, compactAt: undefined }, now.keepRecentTokens) * RECORD.shareOfFreeRoom;
	const usual = Math.min(RECORD.mostTokens, now.model.contextWindow * RECORD.shareOfWindow || Infinity);
	return now.threshold > 0 ? Math.min(usual, Math.max(RECORD.neverBelow, spare)) : usual;
}

function whyTooLarge(tokens: number, coveredTokens: number, room: number): string | undefined {
	if (tokens >= coveredTokens) return "the checkpoint is no smaller than what it covers";
	return tokens > room ? TOO_LARGE : undefined;
}
