import type { TokenUsage } from "../../src/contract.ts";
import type { PiModel } from "../../src/identity/route.ts";
import type { Billed } from "../accounts.ts";
import { SIZES } from "../assumptions.ts";

/** How far into the conversation a request reaches. */
export interface Prefix {
	tokens: number;
	/** Texts, tool calls and tool results. */
	blocks: number;
}

const MINUTE_MS = 60_000;
/** Claude looks for a cached prefix only this far before a request's end. */
const CLAUDE_LOOKBACK_BLOCKS = 20;

/** The emulator's prompt cache and its bill, as arithmetic on sizes. */
export class SimulatedProvider {
	readonly requests: Billed[] = [];
	readonly #model: PiModel;
	readonly #lifetimeMs: number;
	readonly #lookback: number;
	#cached: (Prefix & { expiresAt: number })[] = [];
	#systemPromptExpiresAt = 0;

	constructor(model: PiModel) {
		this.#model = model;
		this.#lifetimeMs = (model.api.endsWith("-responses") ? 30 : 5) * MINUTE_MS;
		this.#lookback = model.api === "anthropic-messages" ? CLAUDE_LOOKBACK_BLOCKS : Infinity;
	}

	/** Bills a prefix and any instruction behind it. That renews the cached prefixes within it, but no longer ones. */
	send(kind: Billed["kind"], now: number, prefix: Prefix, output: number, instructionTokens = 0): TokenUsage {
		const expiresAt = now + this.#lifetimeMs;
		this.#cached = this.#cached.filter((entry) => entry.expiresAt > now);
		let cacheRead = this.#systemPromptExpiresAt > now ? SIZES.systemPrompt : 0;
		for (const entry of this.#cached.filter(({ tokens }) => tokens <= prefix.tokens)) {
			entry.expiresAt = expiresAt;
			if (prefix.blocks - entry.blocks < this.#lookback) cacheRead = Math.max(cacheRead, entry.tokens);
		}
		this.#cached.push({ ...prefix, expiresAt });
		this.#systemPromptExpiresAt = expiresAt;

		const fresh = prefix.tokens + instructionTokens - cacheRead;
		const cacheWrite = this.#model.cost.cacheWrite > 0 ? fresh : 0;
		return this.#bill(kind, { input: fresh - cacheWrite, cacheRead, cacheWrite, output });
	}

	sendTranscript(input: number, output: number): TokenUsage {
		return this.#bill("transcript", { input, cacheRead: 0, cacheWrite: 0, output });
	}

	/** A compaction changes everything but the system prompt. */
	forgetConversation(): void {
		this.#cached = [];
	}

	#bill(kind: Billed["kind"], usage: TokenUsage): TokenUsage {
		this.requests.push({ kind, usage });
		return usage;
	}
}
