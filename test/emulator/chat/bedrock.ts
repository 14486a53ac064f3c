import { crc32 } from "node:zlib";
import { IMAGE } from "../model.ts";
import { CLAUDE_CACHE, MAX_CLAUDE_BREAKPOINTS } from "../prompt-cache.ts";
import { Rejection } from "../types.ts";
import { callPart, type Dialect, demand, type Part, type Raw, textPart } from "./wire.ts";

const EXCEPTIONS: Record<number, string> = { 401: "AccessDeniedException", 429: "ThrottlingException" };
const STOP_REASONS = { end: "end_turn", calls: "tool_use", length: "max_tokens" };
const STRING_HEADER = 7;

const isResult = (block: Raw): boolean => "toolResult" in block;

function partOf(role: Part["role"], block: Raw): Part {
	const { toolUse: call, toolResult: result } = block;
	if (call) return callPart(call.toolUseId, call.name, call.input);
	if (result) {
		const text = result.content.map((item: Raw) => item.text ?? IMAGE).join("\n");
		return { role: "tool", text, content: block, result: result.toolUseId };
	}
	demand(
		block.image || block.reasoningContent || block.text?.trim(),
		"A content block is blank or of an unknown kind.",
	);
	return textPart(role, block.image ? IMAGE : (block.text ?? ""), { content: block });
}

/** A cache point marks the block before it. */
function partsOf(role: Part["role"], blocks: Raw[]): Part[] {
	demand(Array.isArray(blocks) && blocks.length > 0, "The content field is empty or not a list.");
	demand(!blocks[0].cachePoint, "There is nothing available to cache before the cache point.");
	return blocks.flatMap((block, index) =>
		block.cachePoint ? [] : { ...partOf(role, block), breakpoint: Boolean(blocks[index + 1]?.cachePoint) },
	);
}

function uint(value: number, bytes: number): Buffer {
	const buffer = Buffer.alloc(bytes);
	buffer.writeUIntBE(value, 0, bytes);
	return buffer;
}

function withChecksum(...pieces: Buffer[]): Buffer {
	const bytes = Buffer.concat(pieces);
	return Buffer.concat([bytes, uint(crc32(bytes), 4)]);
}

/** One message of AWS's binary event stream. The event's only key is its type. */
function frame(event: object): Buffer {
	const [[type, value]] = Object.entries(event);
	const headers = Buffer.concat(
		Object.entries({ ":message-type": "event", ":event-type": type }).flatMap(([name, text]) => [
			uint(name.length, 1),
			Buffer.from(name),
			uint(STRING_HEADER, 1),
			uint(text.length, 2),
			Buffer.from(text),
		]),
	);
	const payload = Buffer.from(JSON.stringify(value));
	const prelude = withChecksum(uint(headers.length + payload.length + 16, 4), uint(headers.length, 4));
	return withChecksum(prelude, headers, payload);
}

/** Bedrock's Converse API. */
export const converse: Dialect = {
	refuse: (status, message) => new Rejection(status, { __type: EXCEPTIONS[status] ?? "ValidationException", message }),
	framing: { type: "application/vnd.amazon.eventstream", encode: (events) => Buffer.concat(events.map(frame)) },
	tooLong: () => "Input is too long for requested model.",

	parse({ body, path }) {
		const { toolConfig, additionalModelRequestFields: extra } = body;
		demand(body.messages[0]?.role === "user", "A conversation must start with a user message.");
		const model = decodeURIComponent(/model\/([^/]+)/.exec(path)?.[1] ?? "");
		const isMixed = ({ content }: Raw): boolean => content.some(isResult) && !content.every(isResult);
		demand(
			!(/llama4/.test(model) && body.messages.some(isMixed)),
			"Conversation blocks and tool result blocks cannot be provided in the same turn.",
		);
		const parts: Part[] = [
			...(body.system ? partsOf("system", body.system) : []),
			...body.messages.flatMap(({ role, content }: Raw) => partsOf(role, content)),
		];
		const marks = parts.filter((part) => part.breakpoint).length;
		demand(marks <= MAX_CLAUDE_BREAKPOINTS, `A maximum of ${MAX_CLAUDE_BREAKPOINTS} cache points may be provided.`);
		demand(
			toolConfig || !parts.some((part) => part.call),
			"The toolConfig field must be defined when using toolUse and toolResult content blocks.",
		);
		return {
			model,
			parts,
			tools: (toolConfig?.tools ?? []).map((tool: Raw) => tool.toolSpec),
			settings: [extra, toolConfig?.toolChoice, body.outputConfig],
			cache: CLAUDE_CACHE,
			effort: extra?.output_config?.effort,
			maxTokens: body.inferenceConfig?.maxTokens,
			mayCallTools: true,
			isJson: Boolean(body.outputConfig?.textFormat ?? extra?.output_config?.format),
		};
	},

	events({ text, calls, stop, usage }) {
		const blocks: { start?: object; delta: object }[] = [
			...(text ? [{ delta: { text } }] : []),
			...calls.map(({ id, name, arguments: args }) => ({
				start: { toolUse: { toolUseId: id, name } },
				delta: { toolUse: { input: JSON.stringify(args) } },
			})),
		];
		const counts = usage && {
			inputTokens: usage.input,
			outputTokens: usage.output,
			cacheReadInputTokens: usage.cacheRead,
			cacheWriteInputTokens: usage.cacheWrite,
			totalTokens: usage.total,
		};
		return [
			{ messageStart: { role: "assistant" } },
			...blocks.flatMap(({ start, delta }, contentBlockIndex) => [
				...(start ? [{ contentBlockStart: { contentBlockIndex, start } }] : []),
				{ contentBlockDelta: { contentBlockIndex, delta } },
				{ contentBlockStop: { contentBlockIndex } },
			]),
			{ messageStop: { stopReason: STOP_REASONS[stop] } },
			{ metadata: { usage: counts } },
		];
	},
};
