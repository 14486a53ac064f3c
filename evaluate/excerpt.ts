import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
	contentText,
	fauxAssistantMessage,
	fauxText,
	fauxToolCall,
	type ImageContent,
	type TextContent,
} from "@earendil-works/pi-ai";
import { convertToLlm, DEFAULT_COMPACTION_SETTINGS, estimateTokens } from "@earendil-works/pi-coding-agent";
import { tokensAtMost } from "../src/tokens.ts";
import { tokens } from "../src/ui/format.ts";

/** A message that is added to a session without a request. */
export type PastMessage = Extract<AgentMessage, { role: "user" | "assistant" | "toolResult" | "custom" }>;

/** The beginning of a user's conversation, divided as Pi would divide it. */
export interface Excerpt {
	compacted: PastMessage[];
	kept: PastMessage[];
	tokens: Record<"compacted" | "kept" | "whole", number>;
}

const { keepRecentTokens } = DEFAULT_COMPACTION_SETTINGS;
/** A summary of less than this would lose too little to measure. */
const LEAST_COMPACTED_TOKENS = 20_000;
export const LEAST_SESSION_TOKENS = LEAST_COMPACTED_TOKENS + keepRecentTokens;
const SHORTEST_QUOTATION = 12;

/** It starts at the first message, the only place where a conversation can be understood without a summary. */
export function takeExcerpt(history: AgentMessage[], maxTokens: number): Excerpt {
	const messages = portable(history);
	const end = countWithin(messages, maxTokens, sizeOf);
	const excerpt = messages.slice(0, cutAtOrBefore(messages, end));
	const keptCount = countWithin(excerpt.toReversed(), keepRecentTokens, estimateTokens);
	const cut = cutAtOrBefore(excerpt, excerpt.length - keptCount);
	const [compacted, kept] = [excerpt.slice(0, cut), excerpt.slice(cut)];

	const total = (some: PastMessage[]): number => some.reduce((sum, message) => sum + sizeOf(message), 0);
	const sizes = { compacted: total(compacted), kept: total(kept), whole: total(messages) };
	if (sizes.compacted >= LEAST_COMPACTED_TOKENS) return { compacted, kept, tokens: sizes };
	const shortfall = `${tokens(sizes.compacted)} would be compacted, and the trial needs ${tokens(LEAST_COMPACTED_TOKENS)}`;
	throw new Error(
		end < messages.length
			? `Of the first ${tokens(maxTokens)} tokens, ${shortfall}. Give a larger --tokens`
			: `The conversation is too short: of its ${tokens(sizes.whole)} tokens, ${shortfall}`,
	);
}

/** Unlike Pi's own transcript, it has every tool result in full. */
export function transcriptOf(messages: PastMessage[]): string {
	return messages.map((message) => `[${message.role}]\n${textOf(message)}`).join("\n\n");
}

/** A provider's error can quote the request. The function that this returns takes such quotations out of a line. */
export function quotationRemover({ compacted, kept }: Excerpt): (line: string) => string {
	const conversation = transcriptOf([...compacted, ...kept]).replace(/\s+/g, " ");
	return (line) => {
		const characters = line.split("");
		for (let start = 0, end = SHORTEST_QUOTATION; end <= line.length; start++, end++) {
			if (conversation.includes(line.slice(start, end))) characters.fill("\0", start, end);
		}
		return characters.join("").replace(/\0+/g, "[…]");
	};
}

/** What any provider accepts from any account: text and tool calls, with no reasoning, signature, image or old bill. */
function portable(history: AgentMessage[]): PastMessage[] {
	let openCalls = new Set<string>();
	const timestamp = Date.now();
	return history.flatMap((original): PastMessage[] => {
		const [message] = convertToLlm([original]);
		if (!message || message.role === "system") return [];
		if (message.role === "toolResult") {
			const { role, toolCallId, toolName, isError, content } = message;
			const result = { role, toolCallId, toolName, isError, content: withoutImages(content), timestamp };
			return openCalls.delete(toolCallId) ? [result] : [];
		}
		openCalls = new Set();
		if (message.role === "user") {
			const content = withoutImages(message.content);
			// Shell output and extensions' messages must not pass for the user's own words.
			if (original.role === "user") return [{ role: "user", content, timestamp }];
			return [{ role: "custom", customType: "evaluate", display: false, content, timestamp }];
		}
		if (message.stopReason === "error" || message.stopReason === "aborted") return [];
		const texts = message.content.filter((part) => part.type === "text").map(({ text }) => fauxText(text));
		const calls = message.content.filter((part) => part.type === "toolCall");
		openCalls = new Set(calls.map(({ id }) => id));
		const content = [...texts, ...calls.map((call) => fauxToolCall(call.name, call.arguments, { id: call.id }))];
		const stopReason = calls.length > 0 ? "toolUse" : "stop";
		return content.length > 0 ? [fauxAssistantMessage(content, { stopReason })] : [];
	});
}

function withoutImages(content: string | (TextContent | ImageContent)[]): TextContent[] {
	if (typeof content === "string") return [fauxText(content)];
	return content.map((part) => fauxText(part.type === "text" ? part.text : "(An image was here.)"));
}

function textOf(message: PastMessage): string {
	const calls = message.role === "assistant" ? message.content.filter((part) => part.type === "toolCall") : [];
	const described = calls.map((call) => `${call.name}(${JSON.stringify(call.arguments)})`);
	return [contentText(message.content), ...described].filter(Boolean).join("\n");
}

/** Pi's estimate would let Chinese text overflow the window. */
function sizeOf(message: PastMessage): number {
	return tokensAtMost(textOf(message));
}

/** How many of the first messages fit into a size. */
function countWithin(messages: PastMessage[], limit: number, measure: (message: PastMessage) => number): number {
	let total = 0;
	for (const [index, message] of messages.entries()) {
		total += measure(message);
		if (total > limit) return index;
	}
	return messages.length;
}

/** A cut never parts a result from its call. */
function cutAtOrBefore(messages: PastMessage[], index: number): number {
	return messages[index]?.role === "toolResult" ? cutAtOrBefore(messages, index - 1) : index;
}
