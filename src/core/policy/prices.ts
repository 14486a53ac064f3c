import { getPromptCacheTtlMs } from "@earendil-works/pi-ai";
import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import type { Appender } from "../../protocols/formats.ts";
import { estimateText } from "../../tokens.ts";
import { priced, priceFactorOf } from "../../usage.ts";
import { usageOf } from "./situation.ts";
import type { Snapshot, Turn } from "./snapshot.ts";

const DEFAULT_CACHE_LIFETIME_MS = 5 * 60_000;

/** Whether a recent request is likely to be read from the provider's cache. */
export function isCacheWarm({ model, route, turns, now, lastRequestAt }: Snapshot, appender: Appender): boolean {
	// A server that charges nothing often reports no cache either, although it has one.
	const hasCache =
		model.cost.input === 0 || turns.some(({ reply }) => reply.usage.cacheRead + reply.usage.cacheWrite > 0);
	const lifetimeMs = getPromptCacheTtlMs(model, {}) ?? appender.cacheLifetimeMs?.(route) ?? DEFAULT_CACHE_LIFETIME_MS;
	return hasCache && now - lastRequestAt < lifetimeMs;
}

/** Whether Pi's transcript, which cuts tool results short, costs less than the whole request does from the cache. */
export function isTranscriptCheaper(snapshot: Snapshot, cutIndex: number, requestTokens: number): boolean {
	const { model, steps, compacted, density } = snapshot;
	const transcript = serializeConversation(convertToLlm(steps.slice(0, cutIndex).map((step) => step.message)));
	const input = estimateText(transcript + (compacted?.summary ?? "")) * density;
	return priced(model, { input }).cost.total < priced(model, { cacheRead: requestTokens }).cost.total;
}

/** The factor that the turn, or else the last reply, was billed at. */
export function priceFactor({ model, steps }: Snapshot, turn: Turn | undefined): number {
	const usage =
		turn?.reply.usage ??
		usageOf(steps.findLast(({ message }) => message.role === "assistant" && message.model === model.id));
	return usage?.cost.total ? priceFactorOf(model, usage) : 1;
}
