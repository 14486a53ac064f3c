import { contentText } from "@earendil-works/pi-ai";
import { findCutPoint, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { stepsFrom } from "../../storage/branch.ts";
import { lastReply } from "../../storage/history.ts";
import { estimateSteps, estimateText, tokensAtMost } from "../../tokens.ts";
import { type Cut, listCuts } from "./cut.ts";
import type { Situation } from "./situation.ts";
import { largestTail } from "./sizes.ts";
import type { Asked } from "./snapshot.ts";

/** Pi caps a reply at what is left of the window, less a margin. For that it estimates sizes higher than for a tail. */
const PI_CAP = { shareOfWindow: 0.85, margin: 4096 };

/** The tail that Pi would keep if it compacted now. */
export function piTail({ steps, keepRecentTokens }: Situation): number {
	const entries = steps.map(({ message }) => ({ type: "message", message }) as SessionEntry);
	return estimateSteps(steps.slice(findCutPoint(entries, 0, entries.length, keepRecentTokens).firstKeptEntryIndex));
}

/** The cut that Pi proposes, or as much later as it takes for the provider to accept the tail. */
export function fittingCut(situation: Situation, { preparation, reason }: Asked): Cut | undefined {
	const { model, branch, steps, promptTokens, density } = situation;
	const cuts = listCuts(steps);
	const piIndex = steps.length - (stepsFrom(branch, preparation.firstKeptEntryId)?.length ?? 0);
	const hasOverflowed = reason === "overflow";
	const prompt = hasOverflowed ? findPromptToKeep(situation, cuts) : undefined;
	if (prompt && prompt.index < piIndex) return prompt;

	// If a history that seemed to fit has overflowed, our estimates are too low by at least this factor.
	const estimatedShare = (promptTokens + estimateSteps(steps) * density) / (model.contextWindow || 1);
	const most = largestTail(situation, model.contextWindow) * (hasOverflowed ? Math.min(1, estimatedShare) : 1);
	return cuts.find(({ index, tailTokens }) => index >= piIndex && tailTokens <= Math.max(0, most));
}

/**
 * After an overflow, Pi would summarise a large prompt that the model has never seen. It is kept if it surely fits and
 * the overflow was of tokens. A limit on bytes would refuse it again, and Pi retries only once.
 */
function findPromptToKeep(situation: Situation, cuts: Cut[]): Cut | undefined {
	const { model, branch, steps, contextTokens, threshold, density } = situation;
	const index = steps.findLastIndex(({ message }) => message.role === "user" || message.role === "assistant");
	const [message, cut] = [steps[index]?.message, cuts.find((candidate) => candidate.index === index)];
	// Pi also counts it as an overflow if its own cap left the reply no room.
	const isTokenOverflow = contextTokens > model.contextWindow || lastReply(branch.entries)?.stopReason === "length";
	if (message?.role !== "user" || !cut || !isTokenOverflow) return undefined;
	const text = contentText(message.content);
	const tokens = cut.tailTokens - estimateText(text) + Math.max(estimateText(text), tokensAtMost(text) / density);
	const size = Math.min(threshold, model.contextWindow * PI_CAP.shareOfWindow - PI_CAP.margin);
	return tokens <= largestTail(situation, size) ? cut : undefined;
}
