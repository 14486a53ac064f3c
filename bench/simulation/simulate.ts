/**
 * Plays a conversation as arithmetic, some hundred times faster than through Pi. Pi's own code keeps the session and
 * places its cut. The loop around them is a model of Pi's, which the "agreement" part checks against the real one.
 */
import {
	CACHE_WARMING_MAX_AGE_MS,
	CACHE_WARMING_MAX_IDLE_AGE_MS,
	evaluateCacheWarming,
	getCacheWarmingDelayMs,
	getPromptCacheTtlMs,
} from "@earendil-works/pi-ai";
import { findCutPoint, type SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Asked } from "../../src/core/policy/snapshot.ts";
import { estimateSteps, estimateText } from "../../src/tokens.ts";
import { type Account, accountFor, type Setup } from "../accounts.ts";
import { SIZES } from "../assumptions.ts";
import type { Conversation, Reply } from "../conversation.ts";
import { type Answer, answerOf, textOf } from "../texts.ts";
import { SimulatedExtension } from "./extension.ts";
import { type Request, SimulatedSession } from "./session.ts";

class SimulatedPi {
	readonly session: SimulatedSession;
	readonly #extension: SimulatedExtension | undefined;
	readonly #warmingDelayMs: number;
	#warming: { request: Request; nextAt: number } | undefined;
	#tokensToReadAgain = 0;

	constructor(setup: Setup) {
		this.session = new SimulatedSession(setup);
		this.#extension = setup.alone ? undefined : new SimulatedExtension(this.session, setup.settings);
		this.#warmingDelayMs = getCacheWarmingDelayMs(getPromptCacheTtlMs(setup.model, {}) ?? 0) ?? Infinity;
	}

	prompt(index: number, { prompt, idleMs }: Reply): void {
		const { session } = this;
		this.#pass(idleMs, "idle");
		this.#extension?.beforePrompt();
		this.#compactIfNeeded();
		session.append({ role: "user", content: textOf(`Prompt ${index}`, prompt), timestamp: session.now });
		if (session.contextTokens > session.model.contextWindow) this.#compact("overflow");
	}

	runTools(index: number, { results, idleMs }: Reply): void {
		const { session } = this;
		this.#pass(idleMs, "streaming");
		for (const [part, tokens] of results.entries()) {
			const text = textOf(`Result ${index}.${part}`, tokens + this.#tokensToReadAgain);
			const call = { toolCallId: String(part), toolName: "work", isError: false };
			session.append({ role: "toolResult", ...call, content: [{ type: "text", text }], timestamp: session.now });
			this.#tokensToReadAgain = 0;
		}
		this.#compactIfNeeded();
	}

	answer(answer: Answer, turnMs: number): void {
		const { session } = this;
		const { branch } = session;
		const { reply, request } = session.ask(answer);
		this.#warming = { request, nextAt: request.sentAt + this.#warmingDelayMs };
		this.#pass(turnMs, "streaming");
		session.append(reply);
		this.#extension?.afterReply(reply, branch);
		if (!answer.calls) this.#compactIfNeeded();
	}

	/** Lets time pass. The extension's timer may fire, and Pi keeps the cache warm for as long as it expects that to pay. */
	#pass(ms: number, phase: "idle" | "streaming"): void {
		const { session } = this;
		const end = session.now + ms;
		const listener = phase === "idle" ? this.#extension : undefined;
		const maxAgeMs = phase === "idle" ? CACHE_WARMING_MAX_IDLE_AGE_MS : CACHE_WARMING_MAX_AGE_MS;
		const timerAt = listener?.idleTimerAt() ?? Infinity;
		if (timerAt < end) {
			session.now = Math.max(session.now, timerAt);
			listener?.whenIdle();
		}
		while (this.#warming && this.#warming.nextAt < end) {
			const { request, nextAt } = this.#warming;
			this.#warming = undefined;
			session.now = Math.max(session.now, nextAt);
			if (nextAt > request.sentAt + maxAgeMs || listener?.whenIdle()) break;
			if (evaluateCacheWarming(session.model, request.tokens, phase).action !== "warm") break;
			session.refreshCache(request);
			this.#warming = { request, nextAt: nextAt + session.times.warmUp() + this.#warmingDelayMs };
		}
		session.now = end;
	}

	#compactIfNeeded(): void {
		const { manager, contextTokens, threshold } = this.session;
		if (manager.getLeafEntry()?.type === "compaction") return;
		if (this.#extension?.whyDue() || contextTokens > threshold) this.#compact("threshold");
	}

	#compact(reason: Asked["reason"]): void {
		const { steps, keepRecentTokens } = this.session;
		const entries = steps.map(({ message }) => ({ type: "message", message }) as SessionEntry);
		const cut = findCutPoint(entries, 0, entries.length, keepRecentTokens);
		const firstKeptEntryId = steps[cut.firstKeptEntryIndex]?.id;
		if (!firstKeptEntryId || cut.firstKeptEntryIndex === 0) return;
		this.#warming = undefined;
		this.#tokensToReadAgain = SIZES.readAgain;
		if (this.#extension?.whenAsked(reason, firstKeptEntryId)) return;

		const turnStart = cut.isSplitTurn ? cut.turnStartIndex : cut.firstKeptEntryIndex;
		const summary = this.#summarise(turnStart, cut.firstKeptEntryIndex);
		const tail = estimateSteps(steps.slice(cut.firstKeptEntryIndex));
		this.session.saveCompaction({ summary, firstKeptEntryId }, SIZES.systemPrompt + estimateText(summary) + tail);
	}

	/** Pi's own: one call for the history, and then one for the beginning of the turn that the cut falls in. */
	#summarise(turnStart: number, cutIndex: number): string {
		const { session } = this;
		const previous = session.branch.compaction?.summary ?? "";
		const write = (from: number, to: number, earlier: string, tokens: number): string => {
			if (from === to) return earlier;
			session.summariseTranscript(session.steps.slice(from, to), estimateText(earlier) + SIZES.piInstruction, tokens);
			session.now += session.times.text(tokens);
			return textOf("Summary", tokens);
		};
		return write(0, turnStart, previous, SIZES.piSummary) + write(turnStart, cutIndex, "", SIZES.splitTurn);
	}
}

/** Takes and returns what `replay` does. */
export function simulate(conversation: Conversation, setup: Setup): Account {
	const pi = new SimulatedPi(setup);
	for (const [index, reply] of conversation.entries()) {
		if (reply.results.length === 0) pi.prompt(index, reply);
		else pi.runTools(index, reply);
		pi.answer(answerOf(conversation, index), reply.turnMs);
	}
	const { now, provider, manager } = pi.session;
	return accountFor(conversation, setup, { elapsedMs: now, requests: provider.requests, branch: manager.getBranch() });
}
