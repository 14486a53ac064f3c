import { randomBytes } from "node:crypto";
import type {
	CompactedResponse,
	ResponseCompactionItem,
	ResponseOutputItem,
	ResponseStreamEvent,
	ResponseUsage,
} from "openai/resources/responses/responses";
import { answer, countTokens, IMAGE, kindOfPrompt, outputTokens, remember } from "./model.ts";
import { gptVersion } from "./model-rules.ts";
import type { Unit } from "./prompt-cache.ts";
import { readReasoning, sealReasoning } from "./responses-reasoning.ts";
import {
	checkInput,
	checkRoute,
	invalid,
	isCompactEndpoint,
	issuerOf,
	openAiError,
	promptTools,
	type RawItem,
	undecryptable,
} from "./responses-rules.ts";
import type { Answer, Exchange, Line, Provider, Rejection, Reply, Wire } from "./types.ts";

export interface Sealed {
	memory: string;
	tokens: number;
	/** An in-stream item hides the input before it, and carries the tools that were declared there. */
	inStreamTools?: string[];
}

const newId = (prefix: string): string => `${prefix}_${randomBytes(12).toString("hex").replace(/\d/g, "x")}`;

export const responsesWire: Wire = {
	classify(exchange) {
		const input: RawItem[] = exchange.body.input ?? [];
		const hasCheckpoint = input.some((item) => item.type === "compaction");
		const isNative =
			isCompactEndpoint(exchange) ||
			"context_management" in exchange.body ||
			input.some((item) => item.type === "compaction_trigger");
		if (isNative) return { kind: "native", hasCheckpoint };
		if (exchange.body.max_output_tokens <= 16) return { kind: "warm-up", hasCheckpoint };
		return { kind: kindOfPrompt(textOf(input[0] ?? {}), textOf(input.at(-1) ?? {})), hasCheckpoint };
	},

	read(exchange, provider) {
		const { body, backend } = exchange;
		const input: RawItem[] = body.input;
		checkRoute(exchange, input);
		checkInput(exchange, input);
		const read = input.filter((item) => !(provider.dropsCheckpoints && item.type === "compaction"));
		const units = readInput(exchange, provider, read);
		const removed = readReasoning(exchange, provider, read);
		const update = input.findLast((item) => item.type === "configuration_update" && item.reasoning);
		exchange.effort = (update ?? body).reasoning?.effort;
		const inputTokens = units.reduce((sum, unit) => sum + unit.tokens, 0);
		if (inputTokens > provider.windowOf(backend, exchange.model)) {
			const message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
			throw invalid(message, "input", "context_length_exceeded");
		}

		const { model, reasoning, text, parallel_tool_calls, prompt_cache_key, service_tier } = body;
		const settings = [
			issuerOf(exchange),
			model,
			promptTools(exchange),
			reasoning,
			text,
			parallel_tool_calls,
			prompt_cache_key,
			service_tier,
		];
		const isCached = body.prompt_cache_options?.mode !== "explicit" && prompt_cache_key;
		const billed = provider.cache.bill(exchange, settings, isCached ? units : [{ content: 0, tokens: inputTokens }], {
			hidesWrites: gptVersion(exchange) < 5.6,
		});

		return (override) => {
			const { output, tokens, cutOff } = generate(exchange, provider, inputTokens, override);
			exchange.usage = { ...billed, output: tokens };
			const counts: ResponseUsage = {
				input_tokens: inputTokens,
				input_tokens_details: { cached_tokens: billed.cacheRead, cache_write_tokens: billed.cacheWrite },
				output_tokens: tokens,
				output_tokens_details: { reasoning_tokens: 0 },
				total_tokens: inputTokens + tokens,
			};
			const usage = provider.reportsUsage ? counts : undefined;
			const policy = input.some(isToolImage) && imagePolicy(exchange);
			const image = policy ? { context_compression: policy } : undefined;
			if (isCompactEndpoint(exchange)) return compacted(exchange, output, { usage, image });
			return stream(exchange, output, { usage, image, input_transformations: removed }, cutOff);
		};
	},

	refuse: openAiError,
};

function textOf(item: RawItem): string {
	const content = item.content ?? item.output ?? item.arguments ?? item.input ?? "";
	if (!Array.isArray(content)) return String(content);
	return content.map((part) => (part.type === "input_image" ? IMAGE : part.text)).join("\n");
}

const isToolImage = ({ output }: RawItem): boolean =>
	Array.isArray(output) && output.some((part) => part.type === "input_image");

/** Unless a request says otherwise, OpenAI's two transports represent a tool's image differently. */
function imagePolicy({ backend, body, transport }: Exchange): string | undefined {
	if (backend !== "openai" && backend !== "codex") return undefined;
	const asked = body.image?.context_compression ?? "auto";
	if (asked !== "auto") return asked;
	return transport === "websocket" ? "enabled" : "disabled";
}

function namesOf(tools: unknown): string[] {
	return Array.isArray(tools) ? tools.map((tool) => tool.name) : [];
}

/** Fills in what the model gets to see, and returns the input as the cache sees it. */
function readInput(exchange: Exchange, provider: Provider, input: RawItem[]): Unit[] {
	const { instructions } = exchange.body;
	const tools = promptTools(exchange);
	let units: Unit[] = [{ content: 0, tokens: countTokens(JSON.stringify(tools ?? [])) }];
	let lines: Line[] = [];
	let declared: string[] = [];
	for (const item of input) {
		let tokens = 0;
		if (item.type === "compaction") {
			const sealed = openCheckpoint(exchange, provider, item);
			if (sealed.inStreamTools) [units, lines, declared] = [units.slice(0, 1), [], sealed.inStreamTools];
			for (const line of lines) if (line.role === "user") line.role = "retained";
			lines.push({ role: "checkpoint", text: sealed.memory });
			tokens = sealed.tokens;
		} else if (item.type === "additional_tools") {
			declared.push(...namesOf(item.tools));
			tokens = countTokens(JSON.stringify(item.tools));
		} else if (!["reasoning", "configuration_update", "compaction_trigger"].includes(item.type ?? "")) {
			const text = textOf(item);
			lines.push({ role: roleOf(item), text });
			tokens = countTokens(text);
		}
		const content = isToolImage(item) ? [item, imagePolicy(exchange)] : item;
		units.push({ content, tokens, isPrompt: item.role === "user", isReasoning: item.type === "reasoning" });
	}

	const conversation = units.filter((_, index) => index === 0 || units[index].tokens > 0);
	for (const unit of [
		conversation.at(-1),
		conversation[lines.findIndex((line) => line.role !== "system") + Number(declared.length > 0)],
	]) {
		if (unit) unit.breakpoint = true;
	}
	if (instructions) {
		lines.push({ role: "system", text: instructions });
		units.push({ content: instructions, tokens: countTokens(instructions) });
	}
	exchange.lines = lines;
	exchange.tools = [...new Set([...namesOf(tools), ...declared])];
	return units;
}

function roleOf({ role, type }: RawItem): Line["role"] {
	if (role === "developer" || role === "system") return "system";
	if (role === "user") return "user";
	return type?.endsWith("_output") ? "tool" : "assistant";
}

function openCheckpoint(exchange: Exchange, { vault }: Provider, item: RawItem): Sealed {
	const sealed = vault.open<Sealed & { id: string }>(issuerOf(exchange), item.encrypted_content ?? "");
	if (!sealed) throw undecryptable(exchange, item, "could not be decrypted or parsed");
	if (item.id && item.id !== sealed.id) throw undecryptable(exchange, item, "item_id did not match the target item id");
	return sealed;
}

function generate(exchange: Exchange, provider: Provider, inputTokens: number, override: Answer | undefined) {
	const { body, lines, kind, backend } = exchange;
	const isInStream = "context_management" in body;
	const output: ResponseOutputItem[] = [];
	let tokens = 0;

	if (kind === "native" && !override && (!isInStream || inputTokens > body.context_management[0].compact_threshold)) {
		// The in-stream mechanism absorbs a late system message, which then goes on steering.
		const absorbed = lines
			.slice(1, body.instructions ? -1 : undefined)
			.filter((line) => isInStream && line.role === "system");
		const memory = (provider.remember ?? remember)([
			...lines,
			...absorbed.map(({ text }): Line => ({ role: "user", text })),
		]);
		tokens = provider.sizes.checkpoint;
		const sealed: Sealed = { memory, tokens, ...(isInStream && { inStreamTools: body.tools ? [] : exchange.tools }) };
		// One of Copilot's models answers with two items, of which only the second covers everything.
		if (backend === "copilot") output.push(checkpointItem(provider, issuerOf(exchange), { memory: "", tokens: 0 }));
		output.push(checkpointItem(provider, issuerOf(exchange), sealed));
		if (!isInStream) return { output, tokens };
	}

	const late = provider.compactsAfterAnswering ? output.splice(0) : [];
	const isJson = /^json/.test(body.text?.format?.type);
	const reply = override ?? answer(exchange, provider, { mayCallTools: body.tool_choice !== "none", isJson });
	if (body.include?.includes("reasoning.encrypted_content")) {
		const id = newId("rs");
		output.push({ type: "reasoning", id, summary: [], encrypted_content: sealReasoning(exchange, provider, id) });
	}
	if (reply.text !== undefined) {
		const content = [{ type: "output_text" as const, text: reply.text, annotations: [] }];
		output.push({ type: "message", role: "assistant", content, status: "completed", id: newId("msg") });
	}
	for (const { name, arguments: args } of reply.calls ?? []) {
		const ids = { id: newId("fc"), call_id: newId("call") };
		output.push({ type: "function_call", ...ids, name, status: "completed", arguments: JSON.stringify(args) });
	}
	return { output: [...output, ...late], tokens: tokens + outputTokens(reply), cutOff: reply.cutOff };
}

export function checkpointItem(
	{ vault }: Pick<Provider, "vault">,
	issuer: string,
	sealed: Sealed,
): ResponseCompactionItem {
	const id = newId("cmp");
	const encrypted_content = vault.seal(issuer, { ...sealed, id }, sealed.tokens * 4);
	return { type: "compaction", id, encrypted_content, created_by: "emulator" };
}

function compacted({ body, backend }: Exchange, items: ResponseOutputItem[], report: object): Reply {
	const userMessages = body.input
		.filter((item: RawItem) => item.role === "user" && backend !== "xai")
		.map((item: RawItem) => ({ type: "message", id: newId("msg"), status: "completed", ...item }));
	const output = [...userMessages, ...items];
	const json: Partial<CompactedResponse> = {
		id: newId("resp"),
		object: "response.compaction",
		created_at: 0,
		output,
		...report,
	};
	return { json };
}

function stream({ backend }: Exchange, output: ResponseOutputItem[], report: object, cutOff?: boolean): Reply {
	const id = newId("resp");
	const events: { type: ResponseStreamEvent["type"]; [field: string]: unknown }[] = [
		{ type: "response.created", response: { id, status: "in_progress", output: [] } },
	];
	output.forEach((item, output_index) => {
		// Ciphertext is complete only in the `done` event.
		const started = item.type === "compaction" ? { type: item.type, id: item.id } : item;
		events.push({ type: "response.output_item.added", output_index, item: started });
		if (item.type === "compaction")
			events.push({ type: "response.compaction.compacting", item_id: item.id, output_index });
		for (const part of item.type === "message" ? item.content : []) {
			if ("text" in part) events.push({ type: "response.output_text.delta", output_index, delta: part.text });
		}
		events.push({ type: "response.output_item.done", output_index, item });
	});
	const ending = cutOff
		? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
		: { status: "completed" };
	const response = { id, ...ending, output: backend === "codex" ? [] : output, ...report };
	events.push({ type: cutOff ? "response.incomplete" : "response.completed", response });
	return { events: events.map((event, sequence_number) => ({ ...event, sequence_number })) };
}

/** How a rejection looks when it arrives after the stream has begun. */
export function failureEvents({ body }: Rejection): object[] {
	const { error } = body as { error: object };
	const response = { id: newId("resp"), output: [], usage: null };
	return [
		{ type: "response.created", response: { ...response, status: "in_progress" } },
		{ type: "error", error },
		{ type: "response.failed", response: { ...response, status: "failed", error } },
	];
}
