import { hash } from "node:crypto";
import { cacheLifetimeMs, dropsEarlierReasoning } from "./model-rules.ts";
import type { Behaviour, Exchange, Tokens } from "./types.ts";

export interface Unit {
	content: unknown;
	tokens: number;
	/** A later request can hit a prefix only where an earlier one marked it. */
	breakpoint?: boolean;
	/** A message in the user's role that is no tool result. */
	isPrompt?: boolean;
	isReasoning?: boolean;
}

export interface CacheRules {
	/** A hit is looked for only within this many units up to one of the request's own breakpoints. */
	lookback?: number;
	minTokens?: number;
	/** Writes are reported as ordinary input. */
	hidesWrites?: boolean;
}

type Caching = Pick<Behaviour, "caches" | "cacheLifetimeMs">;

export const CLAUDE_CACHE: CacheRules = { lookback: 20 };
export const MAX_CLAUDE_BREAKPOINTS = 4;

/**
 * An exact-prefix cache: a change to the settings or to any unit misses everything from there on. A request renews
 * the entries on its way, but writes only at its own breakpoints, so an expired entry does not come back.
 */
export class PromptCache {
	readonly #expiries = new Map<string, number>();
	readonly #behaviour: Caching;

	constructor(behaviour: Caching) {
		this.#behaviour = behaviour;
	}

	clear(): void {
		this.#expiries.clear();
	}

	bill(exchange: Exchange, settings: unknown, sent: Unit[], rules: CacheRules): Omit<Tokens, "output"> {
		const { lookback, minTokens = 1024, hidesWrites } = rules;
		const { caches, cacheLifetimeMs: lifetimeMs = cacheLifetimeMs(exchange) } = this.#behaviour;
		const units = dropsEarlierReasoning(exchange) ? withCurrentReasoning(sent) : sent;
		const now = Date.now();
		let prefix = JSON.stringify(settings);
		let total = 0;
		let cacheRead = 0;
		let cached = 0;
		for (const [index, unit] of units.entries()) {
			total += unit.tokens;
			if (!caches) continue;
			prefix = hash("sha1", prefix + JSON.stringify(unit.content));
			const expiry = this.#expiries.get(prefix) ?? 0;
			const isStored = expiry > now;
			const isHit = isStored && (!lookback || units.slice(index, index + lookback).some((next) => next.breakpoint));
			const isWritten = unit.breakpoint && total >= minTokens;
			if (isHit) cacheRead = total;
			if (isHit || isWritten) cached = total;
			if (isStored || isWritten) this.#expiries.set(prefix, Math.max(expiry, now + lifetimeMs));
		}
		const cacheWrite = hidesWrites ? 0 : cached - cacheRead;
		return { cacheRead, cacheWrite, input: total - cacheRead - cacheWrite };
	}
}

function withCurrentReasoning(units: Unit[]): Unit[] {
	const lastPrompt = units.findLastIndex((unit) => unit.isPrompt);
	return units.filter((unit, index) => !unit.isReasoning || index > lastPrompt);
}
