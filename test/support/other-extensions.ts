/** Stand-ins for the kinds of extension that people run beside this one. */
export const ORDERS = ["before", "after"];

const replaceIn = (value, pattern, text) => JSON.parse(JSON.stringify(value).replace(pattern, text));
const SECRET = /HIDDEN[-_]\w+/g;

export const editsPayload = (edit) => (api) => api.on("before_provider_request", ({ payload }) => edit(payload));
export const replacesInPayload = (pattern, text) => editsPayload((payload) => replaceIn(payload, pattern, text));

/** Each keeps words like `HIDDEN-1` from the model. */
export const REDACTORS = {
	payload: replacesInPayload(SECRET, "[redacted]"),
	context: (api) => api.on("context", ({ messages }) => ({ messages: replaceIn(messages, SECRET, "[redacted]") })),
};

export const PLAN_ORDER = "You are in plan mode, and must change no file.";

/** Like Pi's plan-mode example: while on it adds an order to each prompt, and while off it filters those out. */
export function planMode(api) {
	let isOn = false;
	api.registerCommand("plan", {
		handler() {
			isOn = !isOn;
		},
	});
	api.on("before_agent_start", () =>
		isOn ? { message: { customType: "plan", content: PLAN_ORDER, display: false } } : undefined,
	);
	api.on("context", ({ messages }) =>
		isOn ? undefined : { messages: messages.filter((message) => message.customType !== "plan") },
	);
}

/**
 * Like a pruner that the model steers: it tags each message, drops those that were on the list when `prune` was called,
 * and then any half of a tool call that stands alone.
 */
export function createPruner() {
	const pruned = new Set();
	const pruner = { lastSeen: [], prune: () => pruner.lastSeen.map(({ timestamp }) => pruned.add(timestamp)) };
	const tagged = (message, index) =>
		message.role === "user" && Array.isArray(message.content)
			? { ...message, content: [{ type: "text", text: `<id>m${index}</id>` }, ...message.content] }
			: message;
	pruner.extension = (api) =>
		api.on("context", ({ messages }) => {
			const left = messages.filter(({ timestamp }) => !pruned.has(timestamp));
			const calls = left.flatMap(({ role, content }) => (role === "assistant" ? content.map(({ id }) => id) : []));
			pruner.lastSeen = left.filter(({ role, toolCallId }) => role !== "toolResult" || calls.includes(toolCallId));
			return { messages: pruner.lastSeen.map(tagged) };
		});
	return pruner;
}

/** Takes out the key only if it sees both ends. The context hook looks at no summary. */
const KEY = /BEGIN KEY.*?END KEY/g;
export const KEY_REDACTORS = {
	// Google's `config` holds an abort signal, which is not JSON.
	payload: editsPayload(({ config, ...fields }) => ({
		...replaceIn(fields, KEY, "[a key]"),
		...(config && { config }),
	})),
	context: (api) =>
		api.on("context", ({ messages }) => ({
			messages: messages.map((message) =>
				["user", "toolResult"].includes(message.role) ? replaceIn(message, KEY, "[a key]") : message,
			),
		})),
};
