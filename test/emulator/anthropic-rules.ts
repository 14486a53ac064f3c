import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/beta/messages/messages";
import { refusesUserAfterTool, USER_AFTER_TOOL } from "./model-rules.ts";
import { MAX_CLAUDE_BREAKPOINTS } from "./prompt-cache.ts";
import { type Exchange, Rejection } from "./types.ts";

const BETA = "compact-2026-09-04";
const FIELDS: (keyof MessageCreateParams)[] = [
	"model",
	"messages",
	"max_tokens",
	"stream",
	"system",
	"tools",
	"thinking",
	"output_config",
	"metadata",
	"tool_choice",
	"fallbacks",
	"thread",
	"compaction",
	"stop_sequences",
	"temperature",
];
/** The emulator's thinking. The provider does not permit it as user text. */
export const THOUGHT = "private chain of thought";

// biome-ignore lint/suspicious/noExplicitAny: a block before it has been checked
export type Block = Record<string, any>;
export interface Message {
	role: string;
	content: Block[];
	output_config?: { effort?: string };
}

export function invalid(message: string, error_code?: string): Rejection {
	const error = { type: "invalid_request_error", message, ...(error_code && { details: { error_code } }) };
	return new Rejection(400, { type: "error", error, request_id: "req_emulated" });
}

export const blocksOf = (content: string | Block[] = []): Block[] =>
	typeof content === "string" ? [{ type: "text", text: content }] : content;

/** A marker takes effect only at a user turn with new input, which tool results are not. */
export function effortOf(body: Block, messages: Message[]): string | undefined {
	let effort = body.output_config?.effort;
	let marked: string | undefined;
	let hasInput = false;
	for (const { role, content, output_config } of messages) {
		marked = output_config?.effort ?? marked;
		if (role === "assistant") hasInput = false;
		if (role === "user") hasInput ||= content.some(({ type }) => type !== "tool_result" && type !== "compaction");
		if (hasInput) effort = marked ?? effort;
	}
	return effort;
}

export function checkRequest({ body, headers, hasCheckpoint, model }: Exchange): void {
	const hasBeta = String(headers["anthropic-beta"]).split(",").includes(BETA);
	const unknown = Object.keys(body).find((field) => !(FIELDS as string[]).includes(field));
	if (unknown) throw invalid(`${unknown}: Extra inputs are not permitted`);
	if (body.compaction && !hasBeta) throw invalid(`compaction requires anthropic-beta: ${BETA}`);
	if (hasCheckpoint && !hasBeta)
		throw invalid("messages.0.content.0: Input tag 'compaction' does not match any expected tag");
	const blocks = [body.system, body.tools, ...body.messages.map(({ content }: Block) => content)].flatMap(blocksOf);
	const marks = blocks.filter((block) => block.cache_control).length;
	if (marks > MAX_CLAUDE_BREAKPOINTS)
		throw invalid(`A maximum of ${MAX_CLAUDE_BREAKPOINTS} blocks with cache_control may be provided. Found ${marks}.`);
	if (!body.compaction && !hasCheckpoint) return;
	if (/haiku-4|opus-4-5/.test(model)) throw invalid(`${model} does not support compaction`);
	if (body.thread) throw invalid("This request cannot use a thread.", "thread_unsupported_request");
	if (body.compaction && ["any", "tool"].includes(body.tool_choice?.type))
		throw invalid("tool_choice conflicts with compaction");
	if (body.compaction && body.stop_sequences) throw invalid("stop_sequences conflicts with compaction");
	if (body.compaction && body.output_config?.format) throw invalid("output_config.format conflicts with compaction");
	if (body.compaction?.instructions?.length > 16_384) throw invalid("compaction.instructions: String is too long");
}

export function checkCompactable({ kind }: Exchange, messages: Message[]): void {
	const blocks = messages.flatMap(({ role, content }) => (role === "system" ? [] : content));
	if (blocks.filter((block) => block.type === "compaction" && block.content).length > 1) {
		throw invalid("Several compaction blocks have content.", "compaction_block_ambiguous");
	}
	if (kind === "native" && blocks.length === 0)
		throw invalid("There is nothing to summarize.", "compaction_nothing_to_summarize");
}

export function checkPairs(exchange: Exchange, messages: Message[]): void {
	const blocks = messages.flatMap(({ role, content }) => content.map(({ type }) => `${role} ${type}`));
	if (refusesUserAfterTool(exchange) && blocks.join().includes("user tool_result,user text"))
		throw invalid(USER_AFTER_TOOL);
	let open: string[] = [];
	for (const { role, content } of messages) {
		const answered = content.filter((block) => block.type === "tool_result").map((block) => block.tool_use_id);
		if (answered.some((id) => !open.includes(id)))
			throw invalid("unexpected `tool_use_id` found in `tool_result` blocks");
		if (open.some((id) => !answered.includes(id)))
			throw invalid("`tool_use` ids were found without `tool_result` blocks");
		if (role === "user" && content.some((block) => block.text?.includes(THOUGHT)))
			throw invalid("Thinking may not be sent as text.");
		if (role !== "system" && content.length === 0) throw invalid("messages must have non-empty content");
		open = content.filter((block) => block.type === "tool_use").map((block) => block.id);
	}
	if (open.length > 0) throw invalid("The last turn is not finished.", "compaction_incomplete_turn");
}

/** System messages in a row count as one. Only those that hold nothing but an effort level may stand anywhere. */
export function checkSystemMessages(messages: Message[]): void {
	messages.forEach(({ role, content }, index) => {
		if (role !== "system" || content.length === 0) return;
		const isTurn = (message: Message): boolean => message.role !== "system";
		if (messages.slice(0, index).findLast(isTurn)?.role !== "user")
			throw invalid(`messages.${index}: role 'system' must follow a 'user' message`);
		if (messages.slice(index).find(isTurn)?.role === "user")
			throw invalid(`messages.${index}: role 'system' must precede an 'assistant' message or end the array`);
	});
}

/** With tools in reach, the summariser calls one unless it is told not to. */
export function summariserCallsTool({ body, tools }: Exchange): boolean {
	const isForbidden = /\b(not|don't|never|no|without)\b[^.]*\btools?\b/i.test(body.compaction.instructions ?? "");
	return tools.length > 0 && body.tool_choice?.type !== "none" && !isForbidden;
}
