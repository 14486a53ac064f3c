import { isDeepStrictEqual } from "node:util";
import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import { type Adapter, CONTRACT_VERSION, type Payload, type Reply, type TokenUsage } from "../contract.ts";
import { digest } from "../identity/identity.ts";
import { estimateText } from "../tokens.ts";
import { checksThinkingPrefix } from "./models.ts";
import { isSummary } from "./summary-check.ts";
import { summaryInstruction } from "./summary-prompt.ts";

const BETA = "compact-2026-09-04";
const MAX_INSTRUCTION_LENGTH = 16_384;
const DEFAULT_SUMMARY = { tokens: 3000, isAwaited: true };
/** Listing the old models, not the new, keeps this right when a model is released. */
const UNSUPPORTED_MODELS = /^claude-(3|(opus|sonnet|haiku)-4(-[0-5])?(-\d{8})?$)/;
const INCOMPATIBLE_FIELDS = ["context_management", "stop_sequences", "tool_choice", "fallbacks", "thread"];

interface Message {
	role: string;
	content: string | { type: string; text?: string }[];
	output_config?: { effort?: string };
}

const Tool = Type.Object({ name: Type.String() });
const Tools = Type.Array(Tool);
const ToolChange = Type.Union([
	Type.Object({ type: Type.Literal("tool_removal"), tool: Tool }),
	Type.Object({ type: Type.Literal("tool_addition"), tool: Type.Object({ definition: Tool }) }),
]);
const Block = Type.Object({
	type: Type.Literal("compaction"),
	content: Type.String({ pattern: "\\S" }),
	signature: Type.String({ minLength: 1 }),
	tool_changes: Type.Optional(Type.Union([Type.Array(ToolChange), Type.Null()])),
});
const State = Type.Object({
	block: Block,
	/** A digest of the system prompt and tools that the kept thinking was signed against. */
	prompt: Type.String(),
	/** The tools that the block's `tool_changes` are relative to. */
	tools: Type.Optional(Tools),
});
type Tool = Static<typeof Tool>;

const Count = Type.Optional(Type.Union([Type.Number({ minimum: 0 }), Type.Null()]));
const Counts = Type.Object({
	input_tokens: Count,
	output_tokens: Count,
	cache_read_input_tokens: Count,
	cache_creation_input_tokens: Count,
	cache_creation: Type.Optional(Type.Union([Type.Object({ ephemeral_1h_input_tokens: Count }), Type.Null()])),
});
const Iterations = Type.Object({ iterations: Type.Array(Counts, { minItems: 1 }) });
const Answer = Type.Object({
	content: Type.Array(Type.Unknown()),
	stop_reason: Type.String(),
	usage: Type.Optional(Type.Unknown()),
});
const BlockStart = Type.Object({ type: Type.Literal("content_block_start"), content_block: Type.Unknown() });
const MessageDelta = Type.Object({
	type: Type.Literal("message_delta"),
	delta: Type.Object({ stop_reason: Type.String() }),
	usage: Type.Optional(Type.Unknown()),
});
const FinalEvent = Type.Object({ type: Type.Enum(["message_stop", "error"]) });
const ErrorEvent = Type.Object({ error: Type.Object({ type: Type.String(), message: Type.String() }) });

/** On-demand compaction. The signed block is readable, so one call gives the checkpoint and the summary. */
export const anthropicCompaction: Adapter = {
	contract: CONTRACT_VERSION,
	id: "anthropic-compaction",
	apis: ["anthropic-messages"],
	summary: { kind: "own" },

	claims({ provider, modelId }) {
		if (provider !== "anthropic") return { priority: 0 };
		return UNSUPPORTED_MODELS.test(modelId) ? { reason: `${modelId} has no native compaction` } : { priority: 1 };
	},

	// Any supported model reads the block. Under a subscription Pi renames the tools, so an API key cannot share it.
	identify: ({ headers, body }, { provider }) => ({
		login: headers["x-api-key"] ? "key" : "subscription",
		// A gateway also serves other vendors' models on this API.
		...(provider !== "anthropic" && { model: String(body.model) }),
	}),

	buildRequest({ url, headers, body }, { instructions, summary = DEFAULT_SUMMARY }) {
		// We send our own prompt, because under the provider's default the model sometimes calls a tool instead.
		const prompt = summaryInstruction({ ...summary, instructions });
		if (prompt.length > MAX_INSTRUCTION_LENGTH) throw new Error("the instructions are too long");
		return {
			url,
			headers: { ...headers, "anthropic-beta": withBeta(headers["anthropic-beta"]?.split(",")).join(",") },
			body: {
				...Object.fromEntries(Object.entries(body).filter(([field]) => !INCOMPATIBLE_FIELDS.includes(field))),
				compaction: { type: "summarize", instructions: prompt },
			},
		};
	},

	isFinalEvent: (event) => Value.Check(FinalEvent, event),

	validateResponse({ request, reply }) {
		const error = "events" in reply && reply.events.find((event) => Value.Check(ErrorEvent, event))?.error;
		if (error) return { ok: false, message: error.message, transient: /^(overloaded|api)_error$/.test(error.type) };
		const answer = readAnswer(reply);
		if (!answer) return { ok: false, message: "the reply ended before the message did", transient: true };

		const usage = readUsage(answer.usage);
		const block = answer.content.find((candidate) => Value.Check(Block, candidate));
		if (answer.stop_reason !== "compaction" || !block) {
			return { ok: false, message: `the reply holds no signed summary (stop reason ${answer.stop_reason})`, usage };
		}
		if (!isSummary(block.content)) return { ok: false, message: "the signed text is not a summary", usage };
		const state = {
			block,
			prompt: promptDigest(request.body),
			...(block.tool_changes && { tools: request.body.tools }),
		};
		return { ok: true, state, summary: block.content, tokens: estimateText(block.content), usage };
	},

	projectReplay({ payload, summaryText, state, keptReplies }) {
		if (!Array.isArray(payload.messages) || !Value.Check(State, state)) return undefined;
		const messages: Message[] = payload.messages;
		const isSummaryMessage = ({ role, content }: Message): boolean =>
			role === "user" && typeof content !== "string" && content.length === 1 && content[0]?.text === summaryText;
		// The block must be the very first content, so nothing that another extension put before it could stay.
		if (messages.findLastIndex(isSummaryMessage) !== 0) return undefined;
		if (state.tools && !leadsToCurrentTools(state, payload.tools)) return undefined;

		// An effort marker is an empty system message that sets the reasoning effort. One just before the first kept reply
		// was the end of the compacted request, so the block covers it.
		const [, marker, reply] = messages;
		const isCovered = marker?.role === "system" && marker.content.length === 0 && reply?.role === "assistant";
		const tail = messages.slice(isCovered ? 2 : 1);
		const replayed = { ...payload, ...(state.tools && { tools: state.tools }) };
		const thinkingHolds = !checksThinkingPrefix(String(payload.model)) || promptDigest(replayed) === state.prompt;
		return {
			...replayed,
			...effortOf(payload, messages),
			betas: withBeta(payload.betas),
			messages: [
				{ role: "assistant", content: [state.block] },
				...(thinkingHolds ? tail : withoutThinking(tail, keptReplies)),
			],
		};
	},

	isRefusal: (text) =>
		/compaction_(block_|signature_|content_|tool_changes_|unavailable)/.test(text) ||
		/references unknown tool|bound to a different conversation/.test(text) ||
		// A validation error about the block itself, from an endpoint or model that does not know it.
		/messages\.0\.content\.0\b/.test(text),
};

/**
 * The effort to set at the top level. An effort marker takes effect only at a prompt, and the block does not preserve
 * the level, so a tool loop would otherwise run at Pi's fixed top-level effort, which is low. The first marker is used
 * because it is the same in every request, which keeps the cache.
 */
function effortOf({ output_config: config }: Payload, messages: Message[]): Payload {
	const effort = messages.find((message) => message.output_config?.effort)?.output_config?.effort;
	return effort ? { output_config: Object.assign({}, config, { effort }) } : {};
}

function withBeta(betas: unknown): unknown[] {
	return [...new Set([...(Array.isArray(betas) ? betas : []), BETA])];
}

function readAnswer(reply: Reply): Static<typeof Answer> | undefined {
	if ("json" in reply) return Value.Check(Answer, reply.json) ? reply.json : undefined;
	const last = reply.events.findLast((event) => Value.Check(MessageDelta, event));
	const content = reply.events.filter((event) => Value.Check(BlockStart, event)).map((event) => event.content_block);
	return last && { content, stop_reason: last.delta.stop_reason, usage: last.usage };
}

/**
 * A compaction's usage is only in `iterations`. A gateway that treated it as a normal turn has only top-level counts.
 */
function readUsage(usage: unknown): TokenUsage | undefined {
	const parts = Value.Check(Iterations, usage) ? usage.iterations : Value.Check(Counts, usage) ? [usage] : undefined;
	if (!parts) return undefined;
	const sum = (count: (part: Static<typeof Counts>) => number | null | undefined): number =>
		parts.reduce((total, part) => total + (count(part) ?? 0), 0);
	return {
		input: sum((part) => part.input_tokens),
		output: sum((part) => part.output_tokens),
		cacheRead: sum((part) => part.cache_read_input_tokens),
		cacheWrite: sum((part) => part.cache_creation_input_tokens),
		cacheWrite1h: sum((part) => part.cache_creation?.ephemeral_1h_input_tokens),
	};
}

function withoutCacheMarkers(value: unknown): string {
	return JSON.stringify(value, (key, field: unknown) => (key === "cache_control" ? undefined : field));
}

function promptDigest({ system, tools }: Payload): string {
	return digest(withoutCacheMarkers([system, tools]));
}

/**
 * At a compaction Pi merges tool changes into `tools`, whereas the block applies them to the old list. Sending the old
 * list is right only if that results in the tools that Pi now declares.
 */
function leadsToCurrentTools({ block, tools = [] }: Static<typeof State>, current: unknown): boolean {
	const result = new Map(tools.map((tool) => [tool.name, tool]));
	for (const change of block.tool_changes ?? []) {
		if (change.type === "tool_removal") result.delete(change.tool.name);
		else result.set(change.tool.definition.name, change.tool.definition);
	}
	// The server returns a definition with its keys in any order, and may add fields of its own.
	const isInResult = (tool: Tool): boolean =>
		Object.entries(JSON.parse(withoutCacheMarkers(tool))).every(([field, value]) =>
			isDeepStrictEqual(Reflect.get(result.get(tool.name) ?? {}, field), value),
		);
	return Value.Check(Tools, current) && current.length === result.size && current.every(isInResult);
}

function withoutThinking(messages: Message[], replies: number): Message[] {
	let remaining = replies;
	return messages.flatMap((message) => {
		if (message.role !== "assistant" || remaining-- <= 0 || typeof message.content === "string") return [message];
		const content = message.content.filter((block) => !block.type.endsWith("thinking"));
		return content.length > 0 ? [{ ...message, content }] : [];
	});
}
