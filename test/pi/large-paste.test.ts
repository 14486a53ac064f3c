import assert from "node:assert/strict";
import { test } from "node:test";
import { factsOf } from "../support/expect.ts";
import { besidePi } from "../support/pi.ts";
import { filler } from "../support/work-tool.ts";

const OPTIONS = {
	route: "completions",
	window: 128_000,
	emulator: { sizes: { summary: 3000 } },
	pi: { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } },
};

const pasteAfter = (steps, tokens) => async (pi) => {
	await pi.work(steps, 20_000);
	return factsOf(await pi.prompt(`${filler(4 * tokens)} PASTED-1`));
};

test("a paste that fits the window, but leaves Pi no room for the reply, reaches the model whole", async (t) => {
	const { ours } = await besidePi(t, OPTIONS, pasteAfter(8, 80_000));
	assert.ok(ours.verbatim.includes("PASTED-1"));
});

test("a paste that would leave no room even after a compaction is summarised, and the run goes on", async (t) => {
	const { ours, alone } = await besidePi(t, OPTIONS, pasteAfter(6, 105_000));
	for (const { summary } of [ours, alone]) assert.ok(summary.includes("PASTED-1"));
});
