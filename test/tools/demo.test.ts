import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { CHECKOUT } from "../support/cli.ts";

/** The demo's rows, each as its title, the cell of Pi alone and that of the extension. */
async function runDemo(...args) {
	const command = ["scripts/demo.ts", ...args];
	const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: CHECKOUT });
	const [, ...rows] = stdout
		.split("\n\n")[1]
		.trim()
		.split("\n")
		.map((line) => line.split(/ {2,}/));
	return { scenes: rows.slice(0, -1), search: rows.at(-1), stdout };
}

test("the demo shows every compacted fact arriving, and a detail that no summary kept being found", async () => {
	const { scenes, search } = await runDemo();
	const carriers = scenes.map(([, alone, extended]) => {
		assert.match(alone, /^0 of [1-9]\d* in the summary$/);
		return /^([1-9]\d*) of \1 in the (\w+)$/.exec(extended)?.[2];
	});
	assert.deepEqual(carriers, ["checkpoint", "checkpoint", "summary", "checkpoint"]);
	assert.deepEqual(search.slice(1), ["lost", "48213, found with recall_history"]);
});

test("the demo's score drops when every native call fails", async () => {
	const { scenes, stdout } = await runDemo("--fail-native");
	for (const index of [0, 1, 3])
		assert.match(scenes[index][2], /^0 of ([1-9]\d*) in the checkpoint, \1 in the summary$/);
	assert.match(stdout, /provider-compaction: .*404/);
});
