import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import { estimateText, inputTokens } from "../../tokens.ts";
import { priced, priceFactorOf } from "../../usage.ts";
import { usageOf } from "./situation.ts";
import type { Snapshot, Turn } from "./snapshot.ts";

/**
 * The most that a checkpoint may cost, as a multiple of the turns since the last compaction. At usual prices on a
 * 128k window, it takes about a dozen turns to meet this.
 */
const MAX_CHECKPOINT_COST = 1.5;

/** Whether Pi's transcript of the steps before a cut, which shortens tool results, costs less than the request does. */
export function isTranscriptCheaper(snapshot: Snapshot, cutIndex: number, cached: number, fresh: number): boolean {
	const { model, steps, compacted, density } = snapshot;
	const transcript = serializeConversation(convertToLlm(steps.slice(0, cutIndex).map((step) => step.message)));
	const input = estimateText(transcript + (compacted?.summary ?? "")) * density;
	if (model.cost.input === 0) return input < fresh;
	// If the model has an input price, a `cacheRead` of 0 means that the catalogue does not list that price.
	const request = model.cost.cacheRead > 0 ? { cacheRead: cached, input: fresh } : { input: cached + fresh };
	return priced(model, { input }).cost.total < priced(model, request).cost.total;
}

/**
 * Whether a checkpoint costs too much compared with the turns since the last compaction, as when a few huge results
 * fill the window. The turns are priced as if cached, because fresh input costs the same in few turns as in many.
 */
export function isCheckpointTooCostly(
	{ model, steps }: Snapshot,
	requestTokens: number,
	checkpointTokens: number,
): boolean {
	const costIfCached = (cacheRead: number, output: number): number => priced(model, { cacheRead, output }).cost.total;
	const usages = steps.flatMap((step) => (!step.kept && usageOf(step)) || []);
	const turns = usages.reduce((sum, usage) => sum + costIfCached(inputTokens(usage), usage.output), 0);
	return turns > 0 && costIfCached(requestTokens, checkpointTokens) > turns * MAX_CHECKPOINT_COST;
}

/** The service tier's price factor, as billed for this turn or else for the model's last reply. */
export function priceFactor({ model, steps }: Snapshot, turn: Turn | undefined): number {
	const usage =
		turn?.reply.usage ??
		usageOf(steps.findLast(({ message }) => message.role === "assistant" && message.model === model.id));
	return usage?.cost.total ? priceFactorOf(model, usage) : 1;
}
