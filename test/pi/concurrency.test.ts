import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { besidePi, startPi } from "../support/pi.ts";
import { assertRecalls, hasNative, refusals, sideRequests, WAYS } from "../support/requests.ts";
import { until } from "../support/until.ts";

const NO_RETRY = { retry: { enabled: false } };
/** Long enough for two requests that are sent together to meet. */
const latencyMs = ({ kind }) => (kind === "turn" ? 0 : 60);

const LIMITS = [
	["openai", 1],
	["openai", 2],
	["codex over a WebSocket", 2],
	["anthropic", 1],
	["completions", 1],
];

for (const [way, concurrency] of LIMITS) {
	describe(`on ${way} with room for ${concurrency} at a time`, () => {
		const { route } = WAYS[way];
		for (const [name, settings] of Object.entries({ "with Pi's retry": {}, "without Pi's retry": NO_RETRY })) {
			test(`the background work gives way to a turn, ${name}`, async (t) => {
				const pi = await startPi(t, { route, pi: settings, emulator: { concurrency, latencyMs } });
				const facts = await pi.chat(2);
				const release = pi.emulator.hold("native", "summary");
				await pi.approachThreshold();
				const open = () => sideRequests(pi).filter(({ error, abandoned }) => !error && !abandoned);
				await until(() => sideRequests(pi).length >= concurrency);

				await assertRecalls(pi, facts);
				assert.deepEqual(open(), []);
				release();

				// From here on nothing is prepared, and one request waits for the other.
				const refused = refusals(pi).length;
				pi.statuses.length = 0;
				await pi.work(11, 24_000);
				await assertRecalls(pi, facts);
				assert.equal(refusals(pi).length, refused);
				assert.ok(!pi.statuses.includes("preparing compaction"));
				assert.deepEqual(
					pi.compactions.map(({ fromHook, details }) => [fromHook, Boolean(details.checkpoint)]),
					Array(2).fill([true, hasNative(route)]),
				);
			});
		}

		test("a tool loop finishes, as it does on Pi alone, and no step is done twice", async (t) => {
			const options = { route, pi: NO_RETRY, emulator: { concurrency, latencyMs } };
			const { ours, alone } = await besidePi(t, options, async (pi) => {
				await pi.work(11, 24_000);
				return pi.branch.filter(({ message }) => message?.role === "toolResult").length;
			});
			assert.deepEqual({ ours, alone }, { ours: 11, alone: 11 });
		});
	});
}

test("/compact with room for one request at a time makes both forms", async (t) => {
	const pi = await startPi(t, { emulator: { concurrency: 1, latencyMs } });
	const facts = await pi.chat();
	const { fromHook, details } = await pi.compact();
	assert.ok(fromHook && details.checkpoint);
	await assertRecalls(pi, facts);
});

test("a rate limit that no background work caused fails the turn, as it does on Pi alone", async (t) => {
	const { ours, alone } = await besidePi(t, { pi: NO_RETRY }, async (pi) => {
		pi.emulator.fail("turn", { status: 429 });
		return [(await pi.tryPrompt("Go on.")).stopReason, pi.emulator.exchanges.length];
	});
	assert.deepEqual({ ours, alone }, { ours: ["error", 1], alone: ["error", 1] });
});
