import { hash } from "node:crypto";
import type { Tokens } from "./types.ts";

export interface Unit {
	content: unknown;
	tokens: number;
	/** A later request can hit a prefix only where an earlier one marked it. */
	breakpoint?: boolean;
}

export interface CacheRules {
	lifetimeMs: number;
	/** A hit is looked for only within this many units up to one of the request's own breakpoints. */
	lookback?: number;
	minTokens?: number;
	/** Writes are reported as ordinary input. */
	hidesWrites?: boolean;
}

export const CLAUDE_CACHE: CacheRules = { lifetimeMs: 5 * 60_000, lookback: 20 };
export const MAX_CLAUDE_BREAKPOINTS = 4;

/** An exact-prefix cache: a change to the settings or to any unit misses everything from there on. */
export class PromptCache {
	readonly #expiries = new Map<string, number>();

	clear(): void {
		this.#expiries.clear();
	}

	bill(settings: unknown, units: Unit[], rules: CacheRules): Omit<Tokens, "output"> {
		const { lifetimeMs, lookback, minTokens = 1024, hidesWrites } = rules;
		const now = Date.now();
		let prefix = JSON.stringify(settings);
		let total = 0;
		let cacheRead = 0;
		let cached = 0;
		for (const [index, unit] of units.entries()) {
			prefix = hash("sha1", prefix + JSON.stringify(unit.content));
			total += unit.tokens;
			const isStored = (this.#expiries.get(prefix) ?? 0) > now;
			const isHit = isStored && (!lookback || units.slice(index, index + lookback).some((next) => next.breakpoint));
			const isWritten = unit.breakpoint && total >= minTokens;
			if (isHit) cacheRead = total;
			if (isHit || isWritten) cached = total;
			if (isStored || isWritten) this.#expiries.set(prefix, now + lifetimeMs);
		}
		const cacheWrite = hidesWrites ? 0 : cached - cacheRead;
		return { cacheRead, cacheWrite, input: total - cacheRead - cacheWrite };
	}
}
