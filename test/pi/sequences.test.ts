import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as fc from "fast-check";
import { playBoth } from "../support/sequence-play.ts";
import { anySetup, anySteps } from "../support/sequence-steps.ts";

const { MODEL_TEST_RUNS = 25, MODEL_TEST_SEED = 1, MODEL_TEST_MINUTES = 10 } = process.env;

const USUAL = { first: "openai", limits: { window: 44_000, keepRecentTokens: 1000 }, olderRedactor: null };
const LARGE = { limits: { window: 128_000, keepRecentTokens: 20_000, reserveTokens: 16_384 }, first: "completions" };
const REDACTOR = { order: "before", kind: "messages" };

const work = (steps, size = 9000) => ["work", [steps, size]];
const [compact, prompt] = [["compact"], ["prompt", 100]];
const stall = ["slowDown", [["native"], 5000]];
const leaveToPi = ["settings", { enabled: false }];

/** Each has once gone wrong, or is too rare to leave to chance. `reaches` names a state that it has to get to. */
const KNOWN = {
	"a gateway drops the checkpoint": {
		steps: [["droppingGateway", true], work(5), compact],
		reaches: "checkpoints",
	},
	"the user looks back and quits while a compaction is prepared": {
		steps: [stall, work(13), ["treeAndQuit", [0, false]]],
		reaches: "prepared",
	},
	"work goes on in a second process while a compaction is prepared": {
		steps: [stall, work(13), ["secondProcess", 0]],
		reaches: "prepared",
	},
	"a redactor was there first": { olderRedactor: REDACTOR, steps: [work(5), compact], reaches: "compactions" },
	"a turn is pruned and then compacted": { steps: [prompt, ["prune", 0], work(5), compact], reaches: "foundPruned" },
	"the provider refuses a checkpoint": { steps: [work(5), compact, ["rotateKeys"]], reaches: "retired" },
	"compactAt is passed": { steps: [["settings", { compactAt: 23_000 }], work(13)], reaches: "compactAt" },
	"a break outlasts the cache": {
		limits: { window: 60_000, keepRecentTokens: 1000, settings: { compactWhenIdle: "22k" } },
		steps: [work(11), ["takeBreak", 90]],
		reaches: "compactWhenIdle",
	},
	"Pi compacts after a quoted prompt was withdrawn": {
		steps: [work(5), compact, ["withdraw", [1, null]], leaveToPi, work(5), compact],
		reaches: "withheld",
	},
	"Pi compacts after a redactor was added": {
		steps: [prompt, prompt, work(5), compact, ["redactor", REDACTOR], leaveToPi, work(5), compact],
		reaches: "compactions",
	},
	"a paste follows a compaction": { ...LARGE, steps: [work(23, 20_000), ["paste", 0.625]], reaches: "compactions" },
};

describe("it does no worse than Pi alone when", () => {
	for (const [name, { steps, reaches, ...setup }] of Object.entries(KNOWN)) {
		test(name, async () => {
			const seen = await playBoth({ ...USUAL, ...setup }, steps);
			assert.equal(seen.cutShort, 0);
			assert.ok(seen[reaches] > 0, JSON.stringify(seen));
		});
	}
});

test("no sequence of turns, compactions, faults and moves does worse than it does on Pi alone", async (t) => {
	const seen = {};
	const property = fc.asyncProperty(anySetup, anySteps, async (setup, steps) => {
		for (const [state, count] of Object.entries(await playBoth(setup, steps))) seen[state] = (seen[state] ?? 0) + count;
	});
	await fc.assert(property, {
		seed: Number(MODEL_TEST_SEED),
		numRuns: Number(MODEL_TEST_RUNS),
		plugins: [fc.interruptAfterTimeLimit(MODEL_TEST_MINUTES * 60_000)],
	});
	t.diagnostic(JSON.stringify(seen));
	for (const state of ["checkpoints", "prepared", "overflow", "found", "withheld"]) {
		assert.ok(seen[state] > 0, `no sequence reached "${state}"`);
	}
	const { cutShort, failedOnBrink = 0, promptSummarised = 0 } = seen;
	assert.ok(
		cutShort + failedOnBrink + promptSummarised < seen.sequences / 3,
		"most sequences were played to their end",
	);
});
