import { Emulator } from "./index.ts";

// For tests of the emulator itself, which write their requests without Pi.

export const HEADERS = { authorization: "Bearer sk-alice-1", "anthropic-beta": "compact-2026-09-04" };
export const [OPENAI, CLAUDE, BEDROCK] = [
	"openai/responses",
	"anthropic/v1/messages",
	"bedrock/model/m/converse-stream",
];
const says = (role) => (content) => ({ role, content });
export const [user, assistant, system] = ["user", "assistant", "system"].map(says);
export const hello = user("Hello.");
export const marked = (text) => ({ type: "text", text, cache_control: { type: "ephemeral" } });
export const tools = [{ name: "work" }];

export async function start(t, options) {
	const emulator = await Emulator.start(options);
	t.after(() => emulator.close());
	const open = (path, body, signal) =>
		fetch(`${emulator.url}/${path}`, { method: "POST", headers: HEADERS, body: JSON.stringify(body), signal });
	/** Returns the exchange, with the reply's status and text. */
	const post = async (path, body) => {
		const response = await open(path, body);
		return { status: response.status, text: await response.text(), ...emulator.exchanges.at(-1) };
	};
	return { emulator, open, post };
}
