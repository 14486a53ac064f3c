import { getCurrentSystemMessage, type Usage } from "@earendil-works/pi-ai";
import { calculateContextTokens } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import { leastCompactAt } from "../../settings/compact-at.ts";
import { type Branch, isConversation, isFinishedReply, type Step, stepsOf } from "../../storage/branch.ts";
import { type Compacted, readCompacted } from "../../storage/compacted.ts";
import { estimateMessage, estimateSteps, estimateText, inputTokens } from "../../tokens.ts";

export interface Limits {
	/** Whether Pi's automatic compaction is on. */
	autoCompacts: boolean;
	/** The context size above which Pi compacts. */
	threshold: number;
	/** The smaller size at which the user wants it done, if any. */
	compactAt: number | undefined;
	/** The size above which the user wants it done over a break, if any. */
	compactWhenIdle: number | undefined;
	keepRecentTokens: number;
}

/** The conversation at one moment, and the limits that it is held to. */
export interface Situation extends Limits {
	model: PiModel;
	branch: Branch;
	compacted: Compacted | undefined;
	/** The conversation since the last summary, without system messages. */
	steps: Step[];
	/** The system prompt and the tools. */
	promptTokens: number;
	/** The size that Pi compares with its threshold. */
	contextTokens: number;
	/** Tokens that the provider counts for each that Pi estimates. Chinese text has about four. */
	density: number;
	/** The least size at which compacting leaves room for work. A smaller setting is ignored. */
	leastSize: number;
}

/** Over less growth than this, the measured density reflects the wire format's overhead more than the text. */
const LEAST_SAMPLE_TOKENS = 2000;
const LEAST_SUMMARY_TOKENS = 4000;
const DENSITY = { least: 0.5, most: 5 };

export function readSituation(branch: Branch, model: PiModel, limits: Limits): Situation {
	const all = stepsOf(branch);
	const prompt = getCurrentSystemMessage(all.map((step) => step.message));
	const promptTokens = prompt ? estimateMessage(prompt) : 0;
	const steps = all.filter(isConversation);

	const last = steps.findLastIndex((step) => !step.kept && usageOf(step));
	const usage = usageOf(steps[last]);
	const counted = usage ? calculateContextTokens(usage) : promptTokens + estimateText(branch.compaction?.summary ?? "");
	const contextTokens = counted + estimateSteps(steps.slice(last + 1));
	const density = measureDensity(branch, steps, promptTokens);
	const { threshold, keepRecentTokens } = limits;
	// One tail stays from the last compaction, and another grows while the next is made.
	const needed = promptTokens + LEAST_SUMMARY_TOKENS + 2 * keepRecentTokens * density;
	const leastSize = Math.max(leastCompactAt(keepRecentTokens), needed);
	const ifMet = (size = Infinity): number | undefined => (size >= leastSize && size < threshold ? size : undefined);
	const sizes = { compactAt: ifMet(limits.compactAt), compactWhenIdle: ifMet(limits.compactWhenIdle), leastSize };
	const compacted = readCompacted(branch);
	return { ...limits, ...sizes, model, branch, compacted, steps, promptTokens, contextTokens, density };
}

export function usageOf(step: Step | undefined): Usage | undefined {
	const message = step?.message;
	return message?.role === "assistant" && isFinishedReply(message) && inputTokens(message.usage) > 0
		? message.usage
		: undefined;
}

/**
 * Measured from the growth between consecutive requests, so that a checkpoint's unknown size does not enter into it.
 */
function measureDensity({ entries, compaction }: Branch, steps: Step[], promptTokens: number): number {
	const stepsById = Map.groupBy(steps, (step) => step.id);
	const growth = { counted: 0, estimated: 0 };
	let previous = compaction ? undefined : 0;
	let estimatedSince = promptTokens;
	for (const entry of entries) {
		if (entry.type === "compaction" || entry.type === "context_edit" || entry.type === "model_change") {
			// Sizes on either side of these cannot be compared, unless nothing has been counted yet.
			previous = previous === 0 ? 0 : undefined;
		}
		for (const step of stepsById.get(entry.id) ?? []) {
			const usage = usageOf(step);
			if (usage) {
				const counted = inputTokens(usage);
				if (previous !== undefined && counted > previous) {
					growth.counted += counted - previous;
					growth.estimated += estimatedSince;
				}
				previous = counted;
				estimatedSince = 0;
			}
			estimatedSince += estimateMessage(step.message);
		}
	}
	if (growth.estimated < LEAST_SAMPLE_TOKENS) return 1;
	return Math.min(DENSITY.most, Math.max(DENSITY.least, growth.counted / growth.estimated));
}
