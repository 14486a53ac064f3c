import { IMAGE } from "../model.ts";
import { openAiError, promptTools } from "../responses-rules.ts";
import { type Exchange, Rejection } from "../types.ts";
import { dataEvents } from "../write-reply.ts";
import { callPart, type Dialect, demand, IMPLICIT_CACHE, type Part, type Prompt, type Raw } from "./wire.ts";

const ROLES = { system: "system", developer: "system", user: "user", assistant: "assistant", tool: "tool" } as const;
const FINISH_REASONS = { end: "stop", calls: "tool_calls", length: "length" };

function textOf(content: Raw): string {
	if (!Array.isArray(content)) return content ?? "";
	const texts = content.map((chunk) => {
		demand(["text", "image_url", "thinking"].includes(chunk.type), `Invalid content type: ${chunk.type}`);
		return chunk.type === "image_url" ? IMAGE : (chunk.text ?? "");
	});
	return texts.join("\n");
}

function partsOf(message: Raw): Part[] {
	const role = ROLES[message.role as keyof typeof ROLES];
	demand(role, `Invalid role: ${message.role}`);
	demand(role === "assistant" || message.content != null || message.tools, "A message must have content.");
	const calls = (message.tool_calls ?? []).map(({ id, function: { name, arguments: args } }: Raw) =>
		callPart(id, name, JSON.parse(args)),
	);
	return [{ role, text: textOf(message.content), content: message, result: message.tool_call_id }, ...calls];
}

function parse(exchange: Exchange): Prompt {
	const { body } = exchange;
	const messages: Raw[] = body.messages;
	const lacksReasoning = messages.some((message) => message.role === "assistant" && !("reasoning_content" in message));
	demand(
		!(exchange.backend === "deepseek" && body.thinking?.type === "enabled" && lacksReasoning),
		"The `reasoning_content` in the thinking mode must be passed back to the API.",
	);
	const tools: Raw[] = [...(promptTools(exchange) ?? []), ...messages.flatMap((message) => message.tools ?? [])];
	return {
		model: body.model,
		parts: messages.flatMap(partsOf),
		tools: tools.map((tool) => tool.function),
		settings: [body.thinking, body.reasoning, body.reasoning_effort, body.prompt_cache_key],
		cache: IMPLICIT_CACHE,
		effort: body.reasoning_effort ?? body.reasoning?.effort,
		maxTokens: body.max_tokens ?? body.max_completion_tokens,
		mayCallTools: body.tool_choice !== "none",
		isJson: /^json/.test(body.response_format?.type),
	};
}

export const completions: Dialect = {
	parse,
	refuse: openAiError,
	framing: dataEvents("data: [DONE]\n\n"),
	tooLong: (tokens, window) =>
		`This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens.`,

	events({ text, calls, stop, usage }, { model }) {
		const tool_calls = calls.map(({ id, name, arguments: args }, index) => ({
			index,
			id,
			type: "function",
			function: { name, arguments: JSON.stringify(args) },
		}));
		const chunk = { id: "chatcmpl-emulated", object: "chat.completion.chunk", model };
		const counts = usage && {
			prompt_tokens: usage.prompt,
			completion_tokens: usage.output,
			total_tokens: usage.total,
			prompt_tokens_details: { cached_tokens: usage.cacheRead },
		};
		return [
			{ ...chunk, choices: [{ index: 0, delta: { role: "assistant", content: text, tool_calls } }] },
			{ ...chunk, choices: [{ index: 0, delta: {}, finish_reason: FINISH_REASONS[stop] }], usage: counts },
		];
	},
};

/** Chat Completions with a closed list of fields, and a cache that has to be asked for. */
export const mistral: Dialect = {
	...completions,
	fields: [
		"model",
		"messages",
		"stream",
		"tools",
		"tool_choice",
		"max_tokens",
		"temperature",
		"response_format",
		"reasoning_effort",
		"prompt_mode",
		"prompt_cache_key",
	],
	parse: (exchange) => ({ ...parse(exchange), cache: exchange.body.prompt_cache_key && IMPLICIT_CACHE }),
	refuse: (status, message) => new Rejection(status, { object: "error", message }),
	tooLong: (tokens, window) =>
		`Prompt contains ${tokens} tokens, too large for model with ${window} maximum context length`,
};
