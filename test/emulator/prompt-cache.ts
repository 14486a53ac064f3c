import { hash } from "node:crypto";
import type { Tokens } from "./types.ts";

export interface Unit {
	content: unknown;
	tokens: number;
	/** A later request can hit a prefix only where an earlier one marked it. */
	breakpoint?: boolean;
}

const MIN_TOKENS = 1024;

/** An exact-prefix cache: a change to the settings or to any unit misses everything from there on. */
export class PromptCache {
	readonly #expiries = new Map<string, number>();

	clear(): void {
		this.#expiries.clear();
	}

	bill(settings: unknown, units: Unit[], lifetimeMs: number): Omit<Tokens, "output"> {
		const now = Date.now();
		let prefix = JSON.stringify(settings);
		let total = 0;
		let cacheRead = 0;
		let cached = 0;
		for (const unit of units) {
			prefix = hash("sha1", prefix + JSON.stringify(unit.content));
			total += unit.tokens;
			const isHit = (this.#expiries.get(prefix) ?? 0) > now;
			if (isHit) cacheRead = total;
			if (!isHit && !(unit.breakpoint && total >= MIN_TOKENS)) continue;
			this.#expiries.set(prefix, now + lifetimeMs);
			cached = total;
		}
		return { cacheRead, cacheWrite: cached - cacheRead, input: total - cached };
	}
}
