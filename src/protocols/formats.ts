import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import type { Adapter, Payload, SummarySupport } from "../contract.ts";
import type { PiModel } from "../identity/route.ts";
import { isObject } from "../strings.ts";
import { refusesUserAfterTool } from "./models.ts";
import { cacheLifetimeMs, RESPONSES_APIS } from "./responses.ts";
import { BRIDGE_TEXT, type Item, withUserMessage } from "./responses-items.ts";

/** Where one of Pi's APIs keeps the conversation in its payload, and how a user message is added to it. */
interface Format {
	path: string;
	append(items: Item[], text: string, modelId: string): Item[];
}

const responses: Format = { path: "input", append: withUserMessage };
const google: Format = { path: "contents", append: (items, text) => [...items, { role: "user", parts: [{ text }] }] };

/**
 * Some chat templates refuse a user message straight after a tool result, and a model's name does not show which. All
 * accept an assistant message in between.
 */
const chat: Format = {
	path: "messages",
	append(items, content) {
		// DeepSeek wants this field in every reply.
		const reasoning = items.some((item) => "reasoning_content" in item) && { reasoning_content: "" };
		const bridge = items.at(-1)?.role === "tool" ? [{ role: "assistant", content: BRIDGE_TEXT, ...reasoning }] : [];
		return [...items, ...bridge, { role: "user", content }];
	},
};

const anthropic: Format = {
	path: "messages",
	append(items, text, modelId) {
		const message = (role: string, text: string): Item => ({ role, content: [{ type: "text", text }] });
		const end = items.findLastIndex(({ role }) => role !== "system") + 1;
		if (refusesUserAfterTool(modelId) && blocksOf(items[end - 1]).some(({ type }) => type === "tool_result")) {
			return [...items, message("assistant", BRIDGE_TEXT), message("user", text)];
		}
		// A system message with content may not precede a user turn. An effort marker has none, and may.
		const hasContent = items.slice(end).some(({ content }) => String(content) !== "");
		return items.toSpliced(hasContent ? end : items.length, 0, message("user", text));
	},
};

/** Roles must alternate, and some models refuse text in the message that holds a tool result. */
const bedrock: Format = {
	path: "messages",
	append(items, text) {
		const last = items.at(-1);
		const message = { role: "user", content: [{ text }] };
		if (last?.role !== "user") return [...items, message];
		if (blocksOf(last).some((block) => "toolResult" in block)) {
			return [...items, { role: "assistant", content: [{ text: BRIDGE_TEXT }] }, message];
		}
		// The text goes after the message's cache point, so the cached prefix is unchanged.
		return items.with(-1, { ...last, content: [...blocksOf(last), { text }] });
	},
};

const interactions: Format = {
	path: "input",
	append: (items, text) => [...items, { type: "user_input", content: [{ type: "text", text }] }],
};

const piMessages: Format = {
	path: "context.messages",
	append(items, content, modelId) {
		const needsBridge = items.at(-1)?.role === "toolResult" && refusesUserAfterTool(modelId);
		const bridge = needsBridge ? [{ ...fauxAssistantMessage(BRIDGE_TEXT, { timestamp: 0 }) }] : [];
		return [...items, ...bridge, { role: "user", content, timestamp: 0 }];
	},
};

const FORMATS = new Map<string, Format>([
	...RESPONSES_APIS.map((api): [string, Format] => [api, responses]),
	["google-generative-ai", google],
	["google-vertex", google],
	["google-interactions", interactions],
	["openai-completions", chat],
	["mistral-conversations", chat],
	["anthropic-messages", anthropic],
	["bedrock-converse-stream", bedrock],
	["pi-messages", piMessages],
]);

function blocksOf(message: Item | undefined): Item[] {
	return [message?.content].flat().filter(isObject);
}

export type Appender = Extract<SummarySupport, { kind: "append" }>;

/** How to add a user message to this model's requests without changing what precedes it, if the format is known. */
export function appenderFor(model: PiModel, adapter: Adapter | undefined): Appender | undefined {
	const support = adapter?.summary;
	if (support && support.kind !== "own") return support.kind === "append" ? support : undefined;
	const format = FORMATS.get(model.api);
	if (!format) return undefined;
	const append = (payload: Payload, text: string): Payload =>
		withField(payload, format.path, format.append(conversationOf(payload, model), text, model.id));
	return { kind: "append", append, cacheLifetimeMs };
}

export function isKnownFormat({ api }: PiModel): boolean {
	return FORMATS.has(api);
}

export function conversationOf(payload: Payload, { api }: PiModel): Item[] {
	const items = fieldAt(payload, FORMATS.get(api)?.path ?? "");
	if (!Array.isArray(items)) throw new Error(`the request is not in the format of ${api}`);
	return items;
}

export function fieldAt(payload: Payload, path: string): unknown {
	return path.split(".").reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), payload);
}

/** A copy with the field at a dotted path set, or removed if the value is `undefined`. */
export function withField(payload: Payload, path: string, value: unknown): Payload {
	const [key = "", ...deeper] = path.split(".");
	const { [key]: old, ...others } = payload;
	const field = deeper.length > 0 ? withField(isObject(old) ? old : {}, deeper.join("."), value) : value;
	return field === undefined ? others : { ...payload, [key]: field };
}
