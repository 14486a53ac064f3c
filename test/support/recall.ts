import assert from "node:assert/strict";
import { assistant, call, result, user } from "./history.ts";
import { startPi } from "./pi.ts";

/** Makes the model call the tool. The words are escaped, so that the prompt itself is no match for them. */
export async function askAll(pi, requests) {
	const calls = JSON.stringify(requests.map((request) => ({ name: "recall_history", arguments: request })));
	const hex = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
	const escaped = calls.replace(/(?<="query":")(?:[^"\\]|\\.)*/g, (words) =>
		JSON.parse(`"${words}"`).replace(/./gs, hex),
	);
	const request = await pi.prompt(`calls: ${escaped}`);
	const results = pi.branch.filter(({ message }) => message?.toolName === "recall_history").slice(-requests.length);
	assert.equal(
		pi.branch.findLast(({ message }) => message?.role === "toolResult"),
		results.at(-1),
	);
	return results.map(({ message }) => {
		assert.ok(!message.isError, message.content[0].text);
		assert.ok(request.lines.some(({ role }) => role === "tool"));
		return message.content[0].text;
	});
}

export const ask = async (pi, request) => (await askAll(pi, [request]))[0];
export const idsIn = (text) => [...text.matchAll(/^\[(\w+)\] /gm)].map(([, id]) => id);
export const find = async (pi, query) => idsIn(await ask(pi, { query }));

/** Starts on a history that something else has compacted. `fill` returns the ids that the test needs. */
export async function startWith(t, fill, options = {}) {
	let ids = {};
	const seed = (manager) => {
		ids = fill(manager);
		const kept = user(manager, "The kestrel is kept.");
		assistant(manager, "Done.");
		manager.appendCompaction("Some work was done.", kept, 1000);
	};
	const pi = await startPi(t, { seed, ...options });
	return { pi, ids };
}

export function toolUse(manager, args, text, ...more) {
	const id = `call_${manager.getEntries().length}`;
	return { call: assistant(manager, [call(id, "work", args)]), result: result(manager, id, text, ...more) };
}
