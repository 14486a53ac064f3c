import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { image } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { assertRecalls, sideRequests } from "../support/requests.ts";
import { until } from "../support/until.ts";

const ENDINGS = {
	"stays open after its final event": { keepOpen: true },
	"is reset after its final event": { reset: true },
	"is labelled text/plain": { headers: { "content-type": "text/plain" } },
};
const CALLS = [
	["openai", "native"],
	["openai", "summary"],
	["codex", "native"],
	["codex", "summary"],
	["chatgpt", "native"],
	["anthropic", "native"],
	["other", "summary"],
	["completions", "summary"],
];

for (const [name, fault] of Object.entries(ENDINGS)) {
	describe(`a stream that ${name} is read once, to its final event`, () => {
		for (const [route, kind] of CALLS) {
			test(`the ${kind} request on ${route}`, async (t) => {
				// The deadline only bounds a failing run.
				const pi = await startPi(t, { route, pi: { transport: "sse" }, settings: { requestTimeoutMs: 5000 } });
				const facts = await pi.chat();
				pi.emulator.fail(kind, fault);
				const { fromHook, details, usage } = await pi.compact();

				assert.ok(fromHook);
				assert.ok(kind === "summary" || details.checkpoint, details.fallbackReason);
				assert.deepEqual([pi.emulator.all(kind).length, pi.emulator.all("transcript").length], [1, 0]);
				const billed = sideRequests(pi).reduce((sum, request) => sum + request.usage.output, 0);
				assert.equal(usage.output, billed);
				if (fault.keepOpen) await until(() => pi.emulator.last(kind).abandoned);
				await assertRecalls(pi, facts);
			});
		}
	});
}

test("on Codex both requests are compressed, as a turn is", async (t) => {
	const pi = await startPi(t, { route: "codex", pi: { transport: "sse" } });
	await pi.chat();
	await pi.compact();
	const encodings = ["turn", "native", "summary"].map((kind) => pi.emulator.last(kind).headers["content-encoding"]);
	assert.deepEqual(encodings, ["zstd", "zstd", "zstd"]);
});

test("an in-stream item that follows the answer is not saved, and the reason says so", async (t) => {
	const pi = await startPi(t, { route: "chatgpt", emulator: { compactsAfterAnswering: true } });
	const facts = await pi.chat();
	const { details } = await pi.compact();

	assert.equal(details.checkpoint, undefined);
	assert.match(details.fallbackReason, /(after|follow).*answer|answer.*(before|first)/);
	await assertRecalls(pi, facts);
});

for (const value of ["enabled", "disabled", undefined]) {
	test(`on Codex both requests pass back the image compression of the socket's turns: ${value}`, async (t) => {
		const pi = await startPi(t, { route: "codex" });
		const setting = value && { context_compression: value };
		const report = (event) => (event.response ? { ...event, response: { ...event.response, image: setting } } : event);
		pi.emulator.fail("turn", { rewrite: ({ events }) => ({ events: events.map(report) }) });
		await pi.prompt("Look at this.", { images: [image()] });
		await pi.chat();
		await pi.compact();

		assert.equal(pi.emulator.last().transport, "websocket");
		assert.deepEqual(
			sideRequests(pi).map(({ body }) => body.image),
			[setting, setting],
		);
	});
}
