import assert from "node:assert/strict";
import { test } from "node:test";
import { onVirtualClock } from "../../bench/clock.ts";
import { startPi } from "../support/pi.ts";
import { assertRecalls } from "../support/requests.ts";

/** A test in which waiting takes no time. It gets a fault that sends the proper reply bit by bit, over many seconds. */
function timed(name, body) {
	const trickle = (sleep, seconds) => ({
		respond(response, finish) {
			const end = response.end.bind(response);
			response.end = async (content) => {
				const events = String(content).split(/(?<=\n\n)/);
				for (const event of events) {
					await sleep((seconds * 1000) / events.length);
					if (!response.destroyed) response.write(event);
				}
				end();
			};
			finish();
		},
	});
	test(name, (t) => onVirtualClock((sleep) => body(t, (seconds) => trickle(sleep, seconds))));
}

for (const [route, kind] of [
	["openai", "summary"],
	["completions", "transcript"],
]) {
	timed(
		`on ${route} a ${kind} request that keeps coming for longer than five minutes is not cut off`,
		async (t, trickle) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat();
			if (kind === "transcript") pi.emulator.fail("summary", { status: 400 });
			pi.emulator.fail(kind, trickle(330), 1);
			assert.ok((await pi.compact()).fromHook);
			assert.deepEqual(
				pi.emulator.all(kind).map(({ abandoned }) => abandoned),
				[false],
			);
			assert.equal(pi.emulator.all("transcript").length, Number(kind === "transcript"));
			await assertRecalls(pi, facts);
		},
	);
}

timed("a requestTimeoutMs that the user set cuts off a summary that keeps coming", async (t, trickle) => {
	const pi = await startPi(t, { settings: { requestTimeoutMs: 100_000 } });
	const facts = await pi.chat();
	pi.emulator.fail("summary", trickle(250), 1);
	await pi.compact();
	await assertRecalls(pi, facts);
	assert.ok(pi.emulator.last("summary").abandoned);
});

timed("a native call that keeps coming is cut off by default, and the summary is saved", async (t, trickle) => {
	const pi = await startPi(t);
	await pi.chat();
	pi.emulator.fail("native", trickle(450));
	const { fromHook, details } = await pi.compact();
	assert.ok(fromHook && !details.checkpoint);
	assert.equal(pi.emulator.all("native").length, 1);
});

timed("two native timeouts in a row rest that half, and one between successes does not", async (t) => {
	const pi = await startPi(t, { settings: { requestTimeoutMs: 100_000 } });
	const outcomes = [];
	for (const hangs of [true, false, true, true, false]) {
		await pi.chat(4);
		if (hangs) pi.emulator.fail("native", { respond() {} }, 1);
		const { fromHook, details } = await pi.compact();
		outcomes.push(fromHook && (details.checkpoint ? "checkpoint" : "summary"));
	}
	assert.deepEqual(outcomes, ["summary", "checkpoint", "summary", "summary", "summary"]);
	assert.equal(pi.emulator.all("native").length, 4);
});
