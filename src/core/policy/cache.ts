import { getPromptCacheTtlMs, type Usage } from "@earendil-works/pi-ai";
import { appenderFor } from "../../protocols/formats.ts";
import { isLocalServer } from "../../protocols/providers.ts";
import { isFinishedReply, type Step } from "../../storage/branch.ts";
import { inputTokens } from "../../tokens.ts";
import { usageOf } from "./situation.ts";
import type { Snapshot } from "./snapshot.ts";

/** The shortest that any provider with a cache keeps a prompt. */
const ASSUMED_LIFETIME_MS = 5 * 60_000;

/** How long the provider keeps a prompt cached, if that is published. */
export function knownCacheLifetime({ model, route, native }: Snapshot): number | undefined {
	const appender = appenderFor(model, native.type === "adapter" ? native.adapter : undefined);
	return getPromptCacheTtlMs(model, {}) ?? appender?.cacheLifetimeMs?.(route);
}

/** A miss can still read the system prompt from the cache, so a hit is one that reads most of the request. */
export function isHit(usage: Usage | undefined, requestTokens = usage ? inputTokens(usage) : 0): boolean {
	return usage !== undefined && usage.cacheRead > requestTokens / 2;
}

/** Why the request that a reply answered would not be read from the cache, if it would not. */
export function whyUncached(snapshot: Snapshot, reply: Step | undefined): string | undefined {
	const { model, steps, missesCache } = snapshot;
	// A local server has a cache, but often does not report it.
	const hasShownHit = isLocalServer(model) || steps.some((step) => isHit(usageOf(step)));
	if (!hasShownHit) return "this provider has not reported a cache hit";
	if (missesCache) return "an earlier summary missed this provider's cache";
	return isWarm(snapshot, reply) ? undefined : "the prompt cache has expired";
}

/**
 * Whether the cache has stayed alive since a reply's request. Once it has expired, later requests do not restore it.
 */
export function isWarm(snapshot: Snapshot, reply: Step | undefined): boolean {
	if (!reply) return false;
	const lifetime = knownCacheLifetime(snapshot) ?? ASSUMED_LIFETIME_MS;
	const uses = [...requestTimes(snapshot).filter((time) => time >= reply.message.timestamp), snapshot.now];
	return uses.every((time, index) => time - (uses[index - 1] ?? reply.message.timestamp) < lifetime);
}

/** When the provider last saw this conversation. */
export function lastRequestTime(snapshot: Snapshot): number {
	return requestTimes(snapshot).at(-1) ?? 0;
}

/**
 * The times of turns and of Pi's cache refreshes, oldest first. They come from the branch, so they outlast a restart.
 */
function requestTimes({ branch, lastRequestAt }: Snapshot): number[] {
	const times = branch.entries.flatMap((entry) => {
		if (entry.type === "message" && isFinishedReply(entry.message)) return [entry.message.timestamp];
		return entry.type === "usage" && entry.kind === "cache_warm" ? [Date.parse(entry.timestamp)] : [];
	});
	return [...times, lastRequestAt].sort((first, second) => first - second);
}
