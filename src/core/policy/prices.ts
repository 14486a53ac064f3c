import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import { estimateText } from "../../tokens.ts";
import { priced, priceFactorOf } from "../../usage.ts";
import { usageOf } from "./situation.ts";
import type { Snapshot, Turn } from "./snapshot.ts";

/** A checkpoint that took more of what the turns before it cost would make the bill well above Pi's. */
const CHECKPOINT_SHARE_OF_TURNS = 0.25;

/** Whether Pi's transcript of the steps before a cut, which shortens tool results, costs less than the request does. */
export function isTranscriptCheaper(snapshot: Snapshot, cutIndex: number, cached: number, fresh: number): boolean {
	const { model, steps, compacted, density } = snapshot;
	const transcript = serializeConversation(convertToLlm(steps.slice(0, cutIndex).map((step) => step.message)));
	const input = estimateText(transcript + (compacted?.summary ?? "")) * density;
	if (model.cost.input === 0) return input < fresh;
	// Beside an input price, 0 means that the catalogue does not list one.
	const request = model.cost.cacheRead > 0 ? { cacheRead: cached, input: fresh } : { input: cached + fresh };
	return priced(model, { input }).cost.total < priced(model, request).cost.total;
}

/** Whether a call that writes a checkpoint is dear beside the turns since the last compaction, as where results are huge. */
export function isCheckpointDear({ model, steps }: Snapshot, requestTokens: number, checkpointTokens: number): boolean {
	const turns = steps.reduce((sum, step) => sum + (step.kept ? 0 : priced(model, usageOf(step) ?? {}).cost.total), 0);
	const call = priced(model, { cacheRead: requestTokens, output: checkpointTokens }).cost.total;
	return turns > 0 && call > turns * CHECKPOINT_SHARE_OF_TURNS;
}

/** The factor that the turn, or else the last reply, was billed at. */
export function priceFactor({ model, steps }: Snapshot, turn: Turn | undefined): number {
	const usage =
		turn?.reply.usage ??
		usageOf(steps.findLast(({ message }) => message.role === "assistant" && message.model === model.id));
	return usage?.cost.total ? priceFactorOf(model, usage) : 1;
}
