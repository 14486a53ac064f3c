import { calculateCost, getCurrentTools, getSystemMessageText } from "@earendil-works/pi-ai";
import { getModel } from "@earendil-works/pi-ai/compat";
import { IMAGE } from "../model.ts";
import { openAiError } from "../responses-rules.ts";
import { NO_TOKENS } from "../types.ts";
import { dataEvents } from "../write-reply.ts";
import { callPart, type Dialect, demand, IMPLICIT_CACHE, type Part, type Raw, textPart } from "./wire.ts";

const ROLES = { user: "user", assistant: "assistant", toolResult: "tool" } as const;
const REASONS = { end: "stop", calls: "toolUse", length: "length" };

function partsOf(message: Raw): Part[] {
	if (message.role === "system") return [textPart("system", getSystemMessageText(message))];
	const role = ROLES[message.role as keyof typeof ROLES];
	demand(role && typeof message.timestamp === "number", "A message needs a known role and a timestamp.");
	const blocks: Raw[] = typeof message.content === "string" ? [{ text: message.content }] : message.content;
	const calls = blocks.filter((block) => block.type === "toolCall");
	const text = blocks.flatMap((block) => (block.type === "image" ? IMAGE : (block.text ?? []))).join("\n");
	return [
		{ role, text, content: blocks, result: message.toolCallId },
		...calls.map((call) => callPart(call.id, call.name, call.arguments)),
	];
}

/** Pi's own format, as Radius serves it. The server works out the cost. */
export const piMessages: Dialect = {
	fields: ["model", "context", "options"],
	refuse: openAiError,
	framing: dataEvents(),
	tooLong: (tokens, window) => `prompt is too long: ${tokens} tokens > ${window} maximum`,

	parse({ body: { model, context, options } }) {
		return {
			model,
			parts: context.messages.flatMap(partsOf),
			tools: getCurrentTools(context.messages),
			settings: [options.sessionId, options.reasoning],
			cache: options.cacheRetention === "none" ? undefined : IMPLICIT_CACHE,
			effort: options.reasoning,
			maxTokens: options.maxTokens,
			mayCallTools: options.toolChoice !== "none",
			isJson: false,
		};
	},

	events({ text, calls, stop, usage: reported }, exchange) {
		const { prompt: _prompt, total = 0, ...tokens } = reported ?? { ...NO_TOKENS, prompt: 0, total: 0 };
		const usage = { ...tokens, totalTokens: total, cost: { ...NO_TOKENS, total: 0 } };
		const model = getModel("radius", exchange.model as Raw);
		if (model) calculateCost(model, usage);
		const blocks = [
			...(text
				? [[{ type: "text_start" }, { type: "text_delta", delta: text }, { type: "text_end", content: text }]]
				: []),
			...calls.map((call) => [
				{ type: "toolcall_start", id: call.id, toolName: call.name },
				{ type: "toolcall_end", toolCall: { type: "toolCall", ...call } },
			]),
		];
		return [
			{ type: "start" },
			...blocks.flatMap((events, contentIndex) => events.map((event) => ({ ...event, contentIndex }))),
			{ type: "done", reason: REASONS[stop], usage },
		];
	},
};
