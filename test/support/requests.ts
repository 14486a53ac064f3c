import assert from "node:assert/strict";
import { until } from "./until.ts";

/** Every transport that a turn can take, as options for `startPi`. */
export const WAYS = {
	openai: { route: "openai" },
	"codex over a WebSocket": { route: "codex" },
	"codex over HTTP": { route: "codex", pi: { transport: "sse" } },
	azure: { route: "azure" },
	gateway: { route: "gateway" },
	xai: { route: "xai" },
	anthropic: { route: "anthropic" },
	completions: { route: "completions" },
};

export const hasNative = (route) => route !== "completions";

/** The requests that are not the conversation's own. */
export const sideRequests = (pi) => pi.emulator.all("native", "summary", "transcript");

/** Waits until the background work has sent all that it sends at once. On Anthropic one call makes both forms. */
export function backgroundStarted(pi, { since = 0 } = {}) {
	const { route = "openai" } = pi.options;
	const expected = hasNative(route) && !route.startsWith("anthropic") ? 2 : 1;
	return until(() => sideRequests(pi).length >= since + expected);
}

export async function backgroundFinished(pi, options) {
	await backgroundStarted(pi, options);
	await until(() => pi.statuses.at(-1) !== "preparing compaction");
}

/** The kinds of request in which this text left the machine. */
export function kindsThatSent(pi, text) {
	return [...new Set(pi.emulator.exchanges.filter(({ raw }) => raw.includes(text)).map(({ kind }) => kind))];
}

/** All that the model reads in a request, also where only the newest part of it travels. */
export const readIn = ({ lines }) => lines.map((line) => line.text).join("\n");

export const carriesSummary = (request) => readIn(request).includes("was compacted into the following summary");

/** What the provider refused. Leaving a message thread always costs one unbilled refusal, which is left out. */
export function refusals(pi) {
	return pi.emulator
		.rejected()
		.map(({ error }) => error)
		.filter((error) => !error.includes("thread_unsupported"));
}

export async function assertRecalls(pi, facts) {
	const known = await pi.recall();
	assert.deepEqual(
		facts.filter((fact) => !known.includes(fact)),
		[],
		"the model has lost these facts",
	);
}

/** A provider's error, as a fault for the emulator. */
export const providerError = (status, message, fields = {}) => ({
	status,
	body: { error: { message, code: null, ...fields } },
});
