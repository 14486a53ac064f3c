import { hash, randomUUID } from "node:crypto";
import type {
	BetaCompactionBlock,
	BetaRawMessageStreamEvent,
	BetaStopReason,
} from "@anthropic-ai/sdk/resources/beta/messages/messages";
import {
	type Block,
	blocksOf,
	checkCompactable,
	checkPairs,
	checkRequest,
	checkSystemMessages,
	effortOf,
	invalid,
	type Message,
	summariserCallsTool,
	THOUGHT,
} from "./anthropic-rules.ts";
import { answer, countTokens, IMAGE, kindOfPrompt, outputTokens, summarise } from "./model.ts";
import { checksThinkingPrefix } from "./model-rules.ts";
import { CLAUDE_CACHE, type Unit } from "./prompt-cache.ts";
import {
	type Exchange,
	type Line,
	NO_TOKENS,
	type Provider,
	Rejection,
	type Reply,
	type Tokens,
	type Wire,
} from "./types.ts";

const BLOCK_FIELDS = ["type", "content", "signature", "encrypted_content", "tool_changes", "cache_control"];

/** What a block's signature vouches for, and the prefix that kept thinking was signed against. */
interface Signed {
	content: string;
	changes: string;
	prompt: string;
	prefix: string;
}

const threads = new WeakMap<Provider, Map<string, Block>>();

const bare = (value: unknown): string =>
	JSON.stringify(value ?? null, (key, field) => (key === "cache_control" ? undefined : field));
/** The server hands back what it has parsed, and not the text that it was sent. */
const withSortedKeys = (value: unknown): unknown =>
	JSON.parse(JSON.stringify(value), (_key, field) =>
		field?.constructor === Object ? Object.fromEntries(Object.entries(field).sort()) : field,
	);
const issuerOf = ({ backend, headers }: Exchange): string =>
	`${backend} ${/^sk-(\w+)-/.exec(String(headers["x-api-key"]))?.[1] ?? "signed in"}`;

function textOf(block: Block): string {
	if (block.type === "tool_result") return blocksOf(block.content).map(textOf).join("\n");
	if (block.type === "tool_use") return JSON.stringify(block.input);
	if (block.type === "image") return IMAGE;
	return (block.type === "compaction" ? block.content : block.text) ?? "";
}

export const anthropicWire: Wire = {
	classify({ body }) {
		const blocks = body.messages.flatMap((message: Block) => blocksOf(message.content));
		const hasCheckpoint = blocks.some((block: Block) => block.type === "compaction");
		if (body.compaction) return { kind: "native", hasCheckpoint };
		if (body.max_tokens === 1) return { kind: "warm-up", hasCheckpoint };
		const last = blocksOf(body.messages.findLast(({ role }: Block) => role !== "system")?.content).at(-1);
		return { kind: kindOfPrompt(blocksOf(body.system).map(textOf).join(), last?.text ?? ""), hasCheckpoint };
	},

	read(exchange, provider) {
		checkRequest(exchange);
		const body = withThread(exchange, provider);
		const messages: Message[] = body.messages.flatMap((message: Block) => {
			const sent = blocksOf(message.content);
			const content = sent.filter((block) => !(provider.dropsCheckpoints && block.type === "compaction"));
			return content.length === 0 && sent.length > 0 ? [] : { ...message, content };
		});
		exchange.effort = effortOf(body, messages);
		checkCompactable(exchange, messages);
		checkPairs(exchange, messages);
		checkSystemMessages(messages);
		const prompt = hash("sha1", bare([body.system, body.tools]));
		const { prefix, units, dropped } = readMessages(exchange, provider, body, messages, prompt);
		const changes = readTools(exchange, body, messages);
		const total = units.reduce((sum, unit) => sum + unit.tokens, 0);
		const window = provider.windowOf(exchange.backend, exchange.model);
		if (total > window) throw invalid(`prompt is too long: ${total} tokens > ${window} maximum`);
		const settings = [issuerOf(exchange), body.model, body.thinking, body.output_config];
		const billed = provider.cache.bill(exchange, settings, units, CLAUDE_CACHE);

		return (override) => {
			const id = `msg_${randomUUID()}`;
			if (exchange.kind === "native" && !override) {
				if (summariserCallsTool(exchange)) {
					exchange.usage = { ...billed, output: 20 };
					return stream(exchange, provider, id, [], "tool_use", dropped);
				}
				const content = summarise(exchange.lines, provider, exchange);
				const toolChanges = changes.length > 0 ? withSortedKeys(changes) : undefined;
				const signed: Signed = { content: hash("sha1", content), changes: bare(toolChanges), prompt, prefix };
				const signature = provider.vault.seal(issuerOf(exchange), signed);
				const block = { type: "compaction", content, signature, tool_changes: toolChanges } as BetaCompactionBlock;
				exchange.usage = { ...billed, output: countTokens(content) };
				return stream(exchange, provider, id, [block], "compaction", dropped);
			}

			const reply =
				override ??
				answer(exchange, provider, {
					mayCallTools: body.tool_choice?.type !== "none",
					isJson: !!body.output_config?.format,
				});
			const blocks: Block[] = [];
			if (body.thinking && body.thinking.type !== "disabled") {
				blocks.push({ type: "thinking", thinking: THOUGHT, signature: prefix });
			}
			if (reply.text) blocks.push({ type: "text", text: reply.text });
			for (const call of reply.calls ?? []) {
				const name = exchange.tools.find((tool) => tool.toLowerCase() === call.name);
				blocks.push({ type: "tool_use", id: `toolu_${randomUUID()}`, name, input: call.arguments });
			}
			if (body.thread) {
				threads.get(provider)?.set(id, { ...body, messages: [...messages, { role: "assistant", content: blocks }] });
			}
			exchange.usage = { ...billed, output: outputTokens(reply) };
			const stop = reply.cutOff ? "max_tokens" : reply.calls ? "tool_use" : "end_turn";
			return stream(exchange, provider, id, exchange.kind === "native" ? [] : blocks, stop, dropped);
		};
	},

	refuse(status, message) {
		if (status !== 429) return invalid(message);
		return new Rejection(status, { type: "error", error: { type: "rate_limit_error", message } });
	},
};

function withThread({ body }: Exchange, provider: Provider): Block {
	if (!threads.has(provider)) threads.set(provider, new Map());
	if (body.thread?.type !== "continue") return body;
	const earlier = threads.get(provider)?.get(body.thread.previous_message_id);
	if (!earlier) throw invalid("No such thread.", "thread_not_found");
	return { ...earlier, ...body, messages: [...earlier.messages, ...body.messages] };
}

function readMessages(exchange: Exchange, provider: Provider, body: Block, messages: Message[], prompt: string) {
	const system = blocksOf(body.system).map(textOf).join("\n");
	const lines: Line[] = [{ role: "system", text: system }];
	const breakpoint = JSON.stringify(body.system ?? []).includes("cache_control");
	const units: Unit[] = [{ content: prompt, tokens: countTokens(system + bare(body.tools)), breakpoint }];
	const dropped: object[] = [];
	let prefix = prompt;
	// What the next block is cached under besides itself. These two leave the system prompt and the tools cached.
	let unwritten: unknown[] = [body.tool_choice, /"type":"image"/.test(JSON.stringify(messages))];

	messages.forEach(({ role, content, ...rest }, index) => {
		const visible = content.filter((block) => block.type !== "thinking");
		content.forEach((block, position) => {
			const path = `messages.${index}.content.${position}`;
			if (block.type === "thinking" && block.signature !== prefix && checksThinkingPrefix(exchange)) {
				if (body.thinking?.block_binding?.prefix_mismatch_behavior !== "drop_block") {
					throw invalid(`${path}: this thinking block is bound to a different conversation`);
				}
				dropped.push({ type: "thinking_dropped", path, reason: "prefix_binding_mismatch" });
			}
			if (block.type === "compaction" && (index > 0 || position > 0)) {
				throw invalid("A compaction block must come first.", "compaction_block_misplaced");
			}
		});
		const signed = visible[0]?.type === "compaction" && openBlock(exchange, provider, visible[0]);
		prefix = signed && signed.prompt === prompt ? signed.prefix : hash("sha1", prefix + bare([role, visible, rest]));

		unwritten.push(role, rest);
		for (const block of content) {
			const text = textOf(block);
			const special = { compaction: "checkpoint", tool_result: "tool" }[block.type as string];
			if (block.type !== "thinking") lines.push({ role: (special ?? role) as Line["role"], text });
			units.push({
				content: bare([unwritten, block]),
				tokens: countTokens(text),
				breakpoint: "cache_control" in block,
				isPrompt: role === "user" && block.type !== "tool_result",
				isReasoning: block.type === "thinking",
			});
			unwritten = [];
		}
	});
	if (body.compaction?.instructions) lines.push({ role: "system", text: body.compaction.instructions });
	exchange.lines = lines;
	exchange.droppedThinking = dropped.length;
	return { prefix, units, dropped };
}

function openBlock(exchange: Exchange, { vault }: Provider, block: Block): Signed {
	const extra = Object.keys(block).find((field) => !BLOCK_FIELDS.includes(field));
	if (extra) throw invalid(`messages.0.content.0.${extra}: Extra inputs are not permitted`);
	if (!block.content) throw invalid("messages.0.content.0.content: String should have at least 1 character");
	const signed = vault.open<Signed>(issuerOf(exchange), block.signature);
	if (!signed) throw invalid("The signature is invalid.", "compaction_signature_invalid");
	if (signed.content !== hash("sha1", block.content))
		throw invalid("The text was edited.", "compaction_content_mismatch");
	if (signed.changes !== bare(block.tool_changes))
		throw invalid("The tools were edited.", "compaction_tool_changes_mismatch");
	return signed;
}

/** Fills in the tools that the model may call, and returns their net change from the request's own list. */
function readTools(exchange: Exchange, body: Block, messages: Message[]): Block[] {
	const declared: string[] = (body.tools ?? []).map((tool: Block) => tool.name);
	const active = new Set(declared);
	const net = new Map<string, Block>();
	for (const change of messages.flatMap(({ content }) => content.flatMap((block) => block.tool_changes ?? block))) {
		if (change.type === "tool_addition") {
			active.add(change.tool.definition.name);
			net.set(change.tool.definition.name, JSON.parse(bare(change)));
		} else if (change.type === "tool_removal") {
			const { name } = change.tool;
			if (!active.delete(name))
				throw invalid(`tool_removal references unknown tool '${name}'`, "tool_reference_unresolved");
			if (declared.includes(name)) net.set(name, JSON.parse(bare(change)));
			else net.delete(name);
		}
	}
	exchange.tools = [...active].filter((name) => !name.startsWith("__"));
	return [...net.values()];
}

function stream(
	exchange: Exchange,
	{ reportsUsage }: Provider,
	id: string,
	blocks: Block[],
	stop_reason: BetaStopReason,
	dropped: object[],
): Reply {
	const { input, output, cacheRead, cacheWrite } = reportsUsage ? (exchange.usage as Tokens) : NO_TOKENS;
	const counts = {
		input_tokens: input,
		output_tokens: output,
		cache_read_input_tokens: cacheRead,
		cache_creation_input_tokens: cacheWrite,
	};
	const none = { input_tokens: 0, output_tokens: 0 };
	const isNative = exchange.kind === "native";
	const message = { id, role: "assistant", model: exchange.model, content: [], input_transformations: dropped };
	const events: { type: BetaRawMessageStreamEvent["type"] | "ping"; [field: string]: unknown }[] = [
		{ type: "message_start", message: { ...message, usage: isNative ? none : counts } },
		{ type: "ping" },
	];
	blocks.forEach((block, index) => {
		const isCall = block.type === "tool_use";
		events.push({ type: "content_block_start", index, content_block: isCall ? { ...block, input: {} } : block });
		const delta = { type: "input_json_delta", partial_json: JSON.stringify(block.input) };
		if (isCall) events.push({ type: "content_block_delta", index, delta });
		events.push({ type: "content_block_stop", index });
	});
	const usage = isNative ? { ...none, iterations: [{ type: "compaction", ...counts }] } : counts;
	events.push({ type: "message_delta", delta: { stop_reason }, usage }, { type: "message_stop" });
	return { events };
}
