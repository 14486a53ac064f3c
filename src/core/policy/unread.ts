import type { Usage } from "@earendil-works/pi-ai";
import type { Step } from "../../storage/branch.ts";
import { estimateSteps, estimateText, inputTokens } from "../../tokens.ts";
import type { Situation } from "./situation.ts";

/** A smaller checkpoint is lost in the error of estimating the text around it. */
const LEAST_SHARE_OF_CLEAR_TEXT = 0.1;
/** Plain prose takes a little fewer tokens than Pi estimates. */
const FLOOR_OF_ESTIMATE = 0.9;

/** Whether the usage of a request shows that the provider never read the checkpoint that it carried. */
export function wasLeftUnread(situation: Situation, usage: Usage, hiddenIds: ReadonlySet<string>): boolean {
	const { compacted, steps, promptTokens, density } = situation;
	const { checkpoint, nativeUsage, recordBeside = "" } = compacted?.details ?? {};
	const counted = inputTokens(usage);
	if (!checkpoint || !nativeUsage || counted === 0) return false;

	const opaque = Math.min(checkpoint.tokens, nativeUsage.output);
	const sent = steps.filter((step) => !hiddenIds.has(step.id));
	const text = estimateSteps(sent) - estimateText(sent.flatMap(thoughtsOf).join("")) + estimateText(recordBeside);
	// A floor: density above 1 may be reasoning, which the provider is free to drop.
	const clear = (promptTokens + text + checkpoint.tokens - opaque) * Math.min(density, 1) * FLOOR_OF_ESTIMATE;
	return opaque >= clear * LEAST_SHARE_OF_CLEAR_TEXT && counted < clear + opaque / 2;
}

/** A provider may leave earlier thinking out of its count. */
function thoughtsOf({ message }: Step): string[] {
	return message.role === "assistant"
		? message.content.flatMap((part) => (part.type === "thinking" ? [part.thinking] : []))
		: [];
}
