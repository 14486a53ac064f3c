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
