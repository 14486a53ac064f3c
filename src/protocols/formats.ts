import type { Adapter, Payload, SummarySupport } from "../contract.ts";
import type { PiModel } from "../identity/route.ts";
import { isObject } from "../strings.ts";
import { cacheLifetimeMs, RESPONSES_APIS } from "./responses.ts";
import { type Item, userMessage } from "./responses-items.ts";

/** Where one of Pi's APIs keeps the conversation in its payload, and how a user message is added to it. */
interface Format {
	path: string;
	append(items: Item[], text: string, model: PiModel): Item[];
}

const BRIDGE = { role: "assistant", content: "I have processed the tool results." };

const responses: Format = { path: "input", append: (items, text) => [...items, userMessage(text)] };
const google: Format = { path: "contents", append: (items, text) => [...items, { role: "user", parts: [{ text }] }] };

/** Some backends refuse a user message straight after a tool result. */
function chat(needsBridge: (model: PiModel) => boolean): Format {
	return {
		path: "messages",
		append(items, content, model) {
			const bridge = items.at(-1)?.role === "tool" && needsBridge(model) ? [BRIDGE] : [];
			return [...items, ...bridge, { role: "user", content }];
		},
	};
}

const FORMATS = new Map<string, Format>([
	...RESPONSES_APIS.map((api): [string, Format] => [api, responses]),
	["google-generative-ai", google],
	["google-vertex", google],
	["openai-completions", chat(({ compat = {} }) => Reflect.get(compat, "requiresAssistantAfterToolResult") === true)],
	["mistral-conversations", chat(() => true)],
	[
		"anthropic-messages",
		{
			path: "messages",
			append(items, text) {
				// A system message with content may not precede a user turn. An effort marker has none, and may.
				const end = items.findLastIndex(({ role }) => role !== "system") + 1;
				const hasContent = items.slice(end).some(({ content }) => String(content) !== "");
				return items.toSpliced(hasContent ? end : items.length, 0, { role: "user", content: [{ type: "text", text }] });
			},
		},
	],
	[
		"bedrock-converse-stream",
		{
			path: "messages",
			append(items, text) {
				// Roles must alternate, so the text joins the last user message, behind its cache point.
				const last = items.at(-1);
				if (last?.role !== "user") return [...items, { role: "user", content: [{ text }] }];
				return items.with(-1, { ...last, content: [last.content, { text }].flat() });
			},
		},
	],
	[
		"google-interactions",
		{ path: "input", append: (items, text) => [...items, { type: "user_input", content: [{ type: "text", text }] }] },
	],
	[
		"pi-messages",
		{ path: "context.messages", append: (items, content) => [...items, { role: "user", content, timestamp: 0 }] },
	],
]);

export type Appender = Extract<SummarySupport, { kind: "append" }>;

/** How one more user message is added to this model's requests, with nothing before it changed, if that is known. */
export function appenderFor(model: PiModel, adapter: Adapter | undefined): Appender | undefined {
	const support = adapter?.summary;
	if (support && support.kind !== "own") return support.kind === "append" ? support : undefined;
	const format = FORMATS.get(model.api);
	if (!format) return undefined;
	const append = (payload: Payload, text: string): Payload =>
		withField(payload, format.path, format.append(conversationOf(payload, model), text, model));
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
