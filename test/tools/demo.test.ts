import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { CHECKOUT } from "../support/cli.ts";

/** The demo's two columns. */
async function runDemo(...args) {
	const command = ["scripts/demo.ts", ...args];
	const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: CHECKOUT });
	const rows = stdout.match(/^\|.*/gm).slice(2);
	const column = (index) => {
		const [steps, _wait, ...others] = rows.map((row) => row.split("|")[index].trim());
		return { steps: Number(steps), forms: others.slice(0, 4), rule: others[4], lookup: others[5] };
	};
	return { alone: column(2), extended: column(3), stdout };
}

test("the demo shows who waited, what each request carries, the user's rule and a lookup", async () => {
	const { alone, extended } = await runDemo();
	assert.deepEqual(alone, {
		steps: 0,
		forms: Array(4).fill("summary"),
		rule: "is left to the summary",
		lookup: "has no search of its history",
	});
	assert.ok(extended.steps > 0);
	assert.deepEqual(extended.forms, ["checkpoint", "checkpoint", "summary", "checkpoint"]);
	assert.equal(extended.rule, "is sent word for word");
	assert.match(extended.lookup, /recall_history: 48213/);
});

test("the demo shows the summary in every request when no checkpoint can be made", async () => {
	const { extended, stdout } = await runDemo("--fail-native");
	assert.deepEqual(extended.forms, Array(4).fill("summary"));
	assert.match(stdout, /provider-compaction: .*404/);
});
