import {
	CACHE_WARMING_MAX_AGE_MS,
	CACHE_WARMING_MAX_IDLE_AGE_MS,
	evaluateCacheWarming,
	getCacheWarmingDelayMs,
	getPromptCacheTtlMs,
} from "@earendil-works/pi-ai";
import { callTimes } from "./assumptions.ts";

const MINUTE_MS = 60_000;

/** The emulator's prompt cache, its clock and its bill, as arithmetic on sizes. */
export class SimulatedProvider {
	now = 0;
	requests = [];
	/** When it last saw the conversation. */
	lastRequestAt = Number.NEGATIVE_INFINITY;
	/** Each request renews the entries of earlier ones, but not those that had expired. */
	#warmSince = 0;
	#cachedTokens = 0;
	#warming: { sentAt: number; tokens: number; nextAt: number } | undefined;

	constructor(model, seed) {
		this.model = model;
		this.times = callTimes(seed);
		this.lifetimeMs = (model.api.endsWith("-responses") ? 30 : 5) * MINUTE_MS;
		const ttlMs = getPromptCacheTtlMs(model, {});
		this.warmingDelayMs = ttlMs && getCacheWarmingDelayMs(ttlMs);
	}

	/** Bills a request of the conversation, of which the first `storedTokens` were sent before. Returns its usage. */
	#bill(kind, tokens, storedTokens, output) {
		const isWarm = this.now < this.lastRequestAt + this.lifetimeMs;
		if (!isWarm) this.#warmSince = this.now;
		this.lastRequestAt = this.now;
		const cacheRead = isWarm ? storedTokens : 0;
		const cacheWrite = this.model.cost.cacheWrite > 0 ? tokens - cacheRead : 0;
		const usage = { input: tokens - cacheRead - cacheWrite, cacheRead, cacheWrite, output };
		this.requests.push({ kind, usage });
		return usage;
	}

	turn(tokens, output) {
		const usage = this.#bill("turn", tokens, this.#cachedTokens, output);
		this.#cachedTokens = tokens;
		if (this.warmingDelayMs) this.#warming = { sentAt: this.now, tokens, nextAt: this.now + this.warmingDelayMs };
		return usage;
	}

	/** An earlier turn's request, sent again to be compacted or summarised. */
	resend(kind, { turn, requestTokens }, addedTokens, output) {
		const storedTokens = turn && turn.sentAt >= this.#warmSince ? requestTokens : 0;
		this.#bill(kind, requestTokens + addedTokens, storedTokens, output);
	}

	transcript(input, output) {
		this.requests.push({ kind: "transcript", usage: { input, cacheRead: 0, cacheWrite: 0, output } });
	}

	/** A compaction changes everything but the system prompt. */
	keepOnly(tokens) {
		this.#cachedTokens = tokens;
		this.#warming = undefined;
	}

	/** Lets time pass, while Pi keeps the cache warm for as long as it expects that to pay. */
	pass(ms, phase = "streaming") {
		const end = this.now + ms;
		const maxAgeMs = phase === "idle" ? CACHE_WARMING_MAX_IDLE_AGE_MS : CACHE_WARMING_MAX_AGE_MS;
		while (this.#warming && this.#warming.nextAt < end) {
			const { sentAt, tokens, nextAt } = this.#warming;
			this.#warming = undefined;
			if (nextAt > sentAt + maxAgeMs || evaluateCacheWarming(this.model, tokens, phase).action !== "warm") break;
			this.now = nextAt;
			this.#bill("warm-up", tokens, tokens, 1);
			this.#warming = { sentAt, tokens, nextAt: nextAt + this.times.warmUp() + this.warmingDelayMs };
		}
		this.now = end;
	}
}
