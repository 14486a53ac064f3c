import { IMAGE } from "../model.ts";
import { Rejection } from "../types.ts";
import { dataEvents } from "../write-reply.ts";
import { callPart, type Dialect, demand, IMPLICIT_CACHE, type Part, type Raw, textPart } from "./wire.ts";

const CACHE = { ...IMPLICIT_CACHE, minTokens: 4096 };
const STATUSES: Record<number, string> = { 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED" };
const ENDINGS = { end: "completed", calls: "requires_action", length: "incomplete" };

const shared: Pick<Dialect, "refuse" | "framing" | "tooLong"> = {
	refuse: (code, message) =>
		new Rejection(code, { error: { code, message, status: STATUSES[code] ?? "INVALID_ARGUMENT" } }),
	framing: dataEvents(),
	tooLong: (tokens, window) =>
		`The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`,
};

function partsOfContent({ role, parts }: Raw): Part[] {
	demand(role === "user" || role === "model", "Please use a valid role: user, model.");
	demand(parts?.length > 0, "contents.parts must not be empty.");
	return parts.map((part: Raw): Part => {
		const { functionCall: call, functionResponse: result } = part;
		if (call) return callPart(call.id ?? call.name, call.name, call.args);
		if (result) {
			const text = [...Object.values(result.response), ...(result.parts ?? []).map(() => IMAGE)].join("\n");
			return { role: "tool", text, content: part, result: result.id ?? result.name };
		}
		demand(part.inlineData || typeof part.text === "string", "A part must have one initialized field.");
		return textPart(role === "user" ? role : "assistant", part.text ?? IMAGE, { content: part });
	});
}

/** The Gemini API and Vertex AI. */
export const generateContent: Dialect = {
	...shared,
	fields: ["contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings", "labels"],

	parse({ body, path, backend }) {
		const isShared = ({ parts = [] }: Raw): boolean =>
			parts.some((part: Raw) => part.functionResponse) && parts.some((part: Raw) => "text" in part);
		demand(
			!(backend === "vertex" && body.contents.some(isShared)),
			"A function response turn must hold function responses only.",
		);
		const { thinkingConfig, maxOutputTokens, responseMimeType } = body.generationConfig ?? {};
		const system = (body.systemInstruction?.parts ?? []).map((part: Raw) => part.text).join("\n");
		return {
			model: /models\/([^:]+):/.exec(path)?.[1] ?? "",
			parts: [textPart("system", system), ...body.contents.flatMap(partsOfContent)],
			tools: (body.tools ?? []).flatMap((tool: Raw) => tool.functionDeclarations),
			settings: [thinkingConfig, body.toolConfig],
			cache: CACHE,
			effort: thinkingConfig?.thinkingLevel?.toLowerCase(),
			maxTokens: maxOutputTokens,
			mayCallTools: body.toolConfig?.functionCallingConfig?.mode !== "NONE",
			isJson: responseMimeType === "application/json",
		};
	},

	events({ text, calls, stop, usage }) {
		const parts = [
			...(text ? [{ text }] : []),
			...calls.map(({ id, name, arguments: args }) => ({ functionCall: { id, name, args } })),
		];
		const usageMetadata = usage && {
			promptTokenCount: usage.prompt,
			cachedContentTokenCount: usage.cacheRead,
			candidatesTokenCount: usage.output,
			totalTokenCount: usage.total,
		};
		const finishReason = stop === "length" ? "MAX_TOKENS" : "STOP";
		return [{ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata }];
	},
};

const textOf = (content: Raw): string =>
	typeof content === "string" ? content : content.map((item: Raw) => item.text ?? IMAGE).join("\n");

function partOfStep(step: Raw): Part {
	const { type } = step;
	if (type === "function_call") return callPart(step.id, step.name, step.arguments);
	if (type === "function_result") return textPart("tool", textOf(step.result), { content: step, result: step.call_id });
	if (type === "thought") return textPart("assistant", "", { content: step });
	demand(type === "user_input" || type === "model_output", `Unknown step type: ${type}`);
	return textPart(type === "user_input" ? "user" : "assistant", textOf(step.content), { content: step });
}

export const interactions: Dialect = {
	...shared,
	fields: ["model", "input", "store", "stream", "system_instruction", "tools", "generation_config", "response_format"],

	parse({ body }) {
		const { thinking_level, tool_choice, max_output_tokens } = body.generation_config ?? {};
		return {
			model: body.model,
			parts: [textPart("system", body.system_instruction ?? ""), ...body.input.map(partOfStep)],
			tools: body.tools ?? [],
			settings: [thinking_level, tool_choice],
			cache: CACHE,
			effort: thinking_level,
			maxTokens: max_output_tokens,
			mayCallTools: tool_choice !== "none",
			isJson: /json/.test(body.response_format?.mime_type),
		};
	},

	events({ text, calls, stop, usage }) {
		const steps = [
			...(text ? [{ step: { type: "model_output" }, delta: { type: "text", text } }] : []),
			...calls.map(({ id, name, arguments: args }) => ({
				step: { type: "function_call", id, name },
				delta: { type: "arguments_delta", arguments: JSON.stringify(args) },
			})),
		];
		const counts = usage && {
			total_input_tokens: usage.prompt,
			total_cached_tokens: usage.cacheRead,
			total_output_tokens: usage.output,
			total_tokens: usage.total,
		};
		return [
			...steps.flatMap(({ step, delta }, index) => [
				{ event_type: "step.start", index, step },
				{ event_type: "step.delta", index, delta },
				{ event_type: "step.stop", index },
			]),
			{ event_type: "interaction.completed", interaction: { id: "emulated", status: ENDINGS[stop], usage: counts } },
		];
	},
};
