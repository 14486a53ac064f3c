import { randomBytes } from "node:crypto";
import { answer, type Constraints, countTokens, kindOfPrompt, outputTokens } from "../model.ts";
import { refusesUserAfterTool, USER_AFTER_TOOL } from "../model-rules.ts";
import type { CacheRules, Unit } from "../prompt-cache.ts";
import { type Answer, type Exchange, type Line, Rejection, type Tokens, type Wire } from "../types.ts";

// biome-ignore lint/suspicious/noExplicitAny: a piece of a request before it has been checked
export type Raw = any;

/** One piece of the conversation. `call` and `result` hold the id of a tool call. */
export interface Part extends Line {
	/** What the cache compares. */
	content: unknown;
	call?: string;
	result?: string;
	breakpoint?: boolean;
}

/** A request, whatever its API. */
export interface Prompt extends Constraints {
	model: string;
	/** The system prompt comes first. */
	parts: Part[];
	tools: { name: string }[];
	/** Whatever else the cache is keyed on. */
	settings: unknown;
	cache: CacheRules | undefined;
	effort?: string;
	maxTokens?: number;
}

export interface Output {
	text: string;
	calls: { id: string; name: string; arguments: object }[];
	stop: "end" | "calls" | "length";
	/** `prompt` is all input, cached or not. Absent if the provider reports no usage. */
	usage?: Tokens & { prompt: number; total: number };
}

/** What sets one API without native compaction apart from the others. */
export interface Dialect extends Pick<Wire, "refuse" | "framing"> {
	/** The top-level fields that it knows, if it refuses others. */
	fields?: string[];
	/** Refuses, through `demand`, what the API refuses. */
	parse(exchange: Exchange): Prompt;
	tooLong(tokens: number, window: number): string;
	events(output: Output, exchange: Exchange): object[];
}

class Malformed extends Error {}

export function demand(condition: unknown, message: string): asserts condition {
	if (!condition) throw new Malformed(message);
}

/** A cache that needs no marks and charges nothing for a write. */
export const IMPLICIT_CACHE: CacheRules = { hidesWrites: true };

export function chatWire(dialect: Dialect): Wire {
	const { refuse, framing } = dialect;
	const parse = (exchange: Exchange): Prompt | Rejection => {
		try {
			const prompt = dialect.parse(exchange);
			const unknown = Object.keys(exchange.body).find((field) => dialect.fields?.includes(field) === false);
			demand(!unknown, `Unknown field: ${unknown}`);
			checkTurns(prompt.parts, refusesUserAfterTool({ ...exchange, model: prompt.model }));
			return prompt;
		} catch (error) {
			if (error instanceof Rejection) return error;
			return refuse(400, error instanceof Malformed ? error.message : `The request could not be read: ${error}`);
		}
	};

	return {
		refuse,
		framing,

		classify(exchange) {
			const prompt = parse(exchange);
			// A request that cannot be read is still told from a turn by its words.
			if (prompt instanceof Error) return { kind: kindOfPrompt(exchange.raw, exchange.raw), hasCheckpoint: false };
			const { model, parts, maxTokens } = prompt;
			const last = parts.findLast((part) => part.role !== "system");
			const kind = maxTokens === 1 ? "warm-up" : kindOfPrompt(parts[0].text, last?.text ?? "");
			return { kind, model, hasCheckpoint: false };
		},

		read(exchange, provider) {
			const { headers, backend } = exchange;
			const credential = headers.authorization ?? headers["x-goog-api-key"];
			if (!credential) throw refuse(401, "Missing credentials.");
			const prompt = parse(exchange);
			if (prompt instanceof Error) throw prompt;
			exchange.lines = prompt.parts.map(({ role, text }) => ({ role, text }));
			exchange.tools = prompt.tools.map((tool) => tool.name);
			exchange.effort = prompt.effort;

			const units = unitsOf(prompt);
			const total = units.reduce((sum, unit) => sum + unit.tokens, 0);
			const window = provider.windowOf(backend, prompt.model);
			if (total > window) throw refuse(400, dialect.tooLong(total, window));
			const billed = prompt.cache
				? provider.cache.bill(exchange, [backend, credential, prompt.model, prompt.settings], units, prompt.cache)
				: { input: total, cacheRead: 0, cacheWrite: 0 };

			return (override) => {
				const reply = capped(override ?? answer(exchange, provider, prompt), prompt.maxTokens);
				const output = outputTokens(reply);
				exchange.usage = { ...billed, output };
				// Nine letters and digits, which every API accepts.
				const calls = (reply.calls ?? []).map((call) => ({ ...call, id: `c${randomBytes(4).toString("hex")}` }));
				const stop = reply.cutOff ? "length" : calls.length > 0 ? "calls" : "end";
				const usage = provider.reportsUsage ? { ...exchange.usage, prompt: total, total: total + output } : undefined;
				return { events: dialect.events({ text: reply.text ?? "", calls, stop, usage }, exchange) };
			};
		},
	};
}

function checkTurns(parts: Part[], needsReplyToTool: boolean): void {
	const isUserAfterTool = parts.some(({ role }, index) => role === "user" && parts[index - 1]?.role === "tool");
	demand(!(isUserAfterTool && needsReplyToTool), USER_AFTER_TOOL);
	const open = new Set<string>();
	for (const { role, call, result } of parts) {
		if (call) open.add(call);
		else if (role === "tool") demand(open.delete(result ?? ""), `No tool call matches the result ${result}.`);
		else if (role !== "assistant") demand(open.size === 0, "A tool call must be followed by its result.");
	}
	const last = parts.findLast((part) => part.role !== "system")?.role;
	demand(open.size === 0 && (last === "user" || last === "tool"), "The last turn must be the user's or a tool's.");
}

function unitsOf({ tools, parts, cache }: Prompt): Unit[] {
	const isImplicit = !cache?.lookback;
	return [
		{ content: tools, tokens: countTokens(JSON.stringify(tools)) },
		...parts.flatMap(({ role, content, text, breakpoint }) => [
			// A chat template opens a reply with a block for its reasoning, even if that is empty.
			...(role === "assistant" && isImplicit ? [{ content: "reasoning", tokens: 0, isReasoning: true }] : []),
			{
				content: [role, content],
				tokens: countTokens(text),
				breakpoint: isImplicit || breakpoint,
				isPrompt: role === "user",
			},
		]),
	];
}

function capped(reply: Answer, maxTokens = Number.POSITIVE_INFINITY): Answer {
	return outputTokens(reply) > maxTokens ? { text: reply.text?.slice(0, maxTokens * 4), cutOff: true } : reply;
}

export function textPart(role: Part["role"], text: string, more: Partial<Part> = {}): Part {
	return { role, text, content: text, ...more };
}

export function callPart(id: string, name: string, args: unknown): Part {
	return textPart("assistant", JSON.stringify(args), { call: id, content: [id, name, args] });
}
