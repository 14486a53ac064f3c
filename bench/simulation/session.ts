import { type AssistantMessage, fauxAssistantMessage, type Message } from "@earendil-works/pi-ai";
import { convertToLlm, SessionManager, serializeConversation } from "@earendil-works/pi-coding-agent";
import type { Entry } from "../../src/core/compaction/entry.ts";
import type { PiModel } from "../../src/identity/route.ts";
import { type Branch, isConversation, readBranch, type Step, stepsOf } from "../../src/storage/branch.ts";
import { estimateMessage, estimateText } from "../../src/tokens.ts";
import { priced } from "../../src/usage.ts";
import { piCompactionOf, type Setup } from "../accounts.ts";
import { type CallTimes, callTimes, SIZES } from "../assumptions.ts";
import { type Answer, textOf } from "../texts.ts";
import { type Prefix, SimulatedProvider } from "./provider.ts";

export interface Request extends Prefix {
	sentAt: number;
}

/** What Pi and the extension both work on: Pi's own session manager, a provider, and a clock. */
export class SimulatedSession {
	readonly manager = SessionManager.inMemory();
	readonly model: PiModel;
	readonly provider: SimulatedProvider;
	readonly times: CallTimes;
	readonly reserveTokens: number;
	readonly keepRecentTokens: number;
	/** The request that each reply answered. */
	readonly requests = new Map<AssistantMessage, Request>();
	now = 0;
	/** Of a turn, or of one of Pi's cache refreshes. */
	lastRequestAt = 0;
	#context: Prefix = { tokens: 0, blocks: 0 };
	/** Of a record that joins the requests at the next prompt. */
	#deferredTokens = 0;

	constructor(setup: Setup) {
		this.model = setup.model;
		this.provider = new SimulatedProvider(setup.model);
		this.times = callTimes(setup.seed);
		({ reserveTokens: this.reserveTokens, keepRecentTokens: this.keepRecentTokens } = piCompactionOf(setup));
		this.append({ role: "system", content: textOf("System", SIZES.systemPrompt), timestamp: 0 });
	}

	get threshold(): number {
		return this.model.contextWindow - this.reserveTokens;
	}

	get contextTokens(): number {
		return this.#context.tokens;
	}

	get branch(): Branch {
		return readBranch(this.manager);
	}

	get steps(): Step[] {
		return stepsOf(this.branch).filter(isConversation);
	}

	append(message: Message): void {
		this.manager.appendMessage(message);
		const { tokens, blocks } = this.#context;
		const added = typeof message.content === "string" ? 1 : message.content.length;
		const record = message.role === "user" ? this.#deferredTokens : 0;
		this.#deferredTokens -= record;
		this.#context = { tokens: tokens + record + estimateMessage(message), blocks: blocks + added };
	}

	/** Sends the conversation. The reply is not saved until it has been written. */
	ask({ text, calls = [] }: Answer): { reply: AssistantMessage; request: Request } {
		const { model, now } = this;
		const toolCalls = calls.map((call, part) => ({ type: "toolCall" as const, id: String(part), ...call }));
		const reply = fauxAssistantMessage([{ type: "text", text }, ...toolCalls], { timestamp: now });
		reply.model = model.id;
		reply.usage = priced(model, this.provider.send("turn", now, this.#context, estimateMessage(reply)));
		const request = { ...this.#context, sentAt: now };
		this.requests.set(reply, request);
		this.lastRequestAt = now;
		return { reply, request };
	}

	refreshCache(request: Request): void {
		const { model, now } = this;
		const usage = priced(model, this.provider.send("warm-up", now, request, 1));
		this.manager.appendUsage("cache_warm", model.provider, model.id, usage).timestamp = new Date(now).toISOString();
		this.lastRequestAt = now;
	}

	/** Bills a summary of Pi's transcript of these steps, which shortens tool results. */
	summariseTranscript(steps: Step[], instructionTokens: number, output: number): void {
		const transcript = serializeConversation(convertToLlm(steps.map((step) => step.message)));
		this.provider.sendTranscript(estimateText(transcript) + instructionTokens, output);
	}

	saveCompaction(entry: Omit<Entry, "details"> & Partial<Entry>, tokensAfter: number): void {
		this.manager.appendCompaction(entry.summary, entry.firstKeptEntryId, this.contextTokens, entry.details);
		const { recordPlace, recordBeside = "" } = entry.details ?? {};
		this.#deferredTokens = recordPlace === "before-prompt" ? estimateText(recordBeside) : 0;
		this.#context = { ...this.#context, tokens: tokensAfter - this.#deferredTokens };
		this.provider.forgetConversation();
	}
}
