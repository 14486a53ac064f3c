import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { bury, lastPromptId } from "../support/past.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { backgroundFinished, refusals, sideRequests } from "../support/requests.ts";

const withdraw = (pi, id) => pi.session.sessionManager.appendContextEdit(id, null);

for (const route of ["openai", "anthropic"]) {
	test(`on ${route} a result that was prepared from the record is not used once a prompt in it is withdrawn`, async (t) => {
		const pi = await startPi(t, { route });
		await pi.prompt("A mistaken wish.");
		const id = lastPromptId(pi);
		await bury(pi);
		pi.emulator.remember = (lines) => (lines.some(({ text }) => text.includes("mistaken")) ? "WISH-1" : "OTHER-1");
		const since = sideRequests(pi).length;
		await pi.workUpToThreshold();
		await backgroundFinished(pi, { since });
		assert.match(pi.file, /WISH-1/);

		withdraw(pi, id);
		await pi.crossThreshold();
		assert.equal(pi.compactions.length, 2);
		assert.ok(!(await pi.recall()).includes("WISH-1"));
	});
}

describe("on Claude, a turn succeeds after the prompt at which the recall tool was added is withdrawn", () => {
	for (const protocol of ["auto", "summary"]) {
		test(`with the protocol "${protocol}"`, async (t) => {
			const { pi } = await besidePi(t, { route: "anthropic", settings: { protocol } }, async (pi) => {
				await bury(pi);
				await pi.prompt("A mistaken wish.");
				withdraw(pi, lastPromptId(pi));
				await pi.work(2, 100);
				await pi.prompt();
			});
			assert.deepEqual(refusals(pi), []);
			assert.ok(pi.emulator.last().tools.includes("recall_history"));
			assert.equal(pi.emulator.last().hasCheckpoint, protocol === "auto");
		});
	}
});

test("the summary of a branch that is left is made without a withdrawn prompt that its record quotes", async (t) => {
	const { pi } = await besidePi(t, {}, async (pi) => {
		await pi.prompt("A mistaken wish.");
		const [id, fork] = [lastPromptId(pi), pi.branch.at(-1).id];
		await bury(pi);
		withdraw(pi, id);
		await pi.session.navigateTree(fork, { summarize: true });
		const { raw } = pi.emulator.last("transcript");
		assert.match(raw, /## Goal\\nTASK-1/);
		assert.doesNotMatch(raw, /mistaken wish/);
	});
	const saved = pi.session.sessionManager.getEntries().find(({ type }) => type === "compaction");
	assert.match(saved.summary, /mistaken wish/, "the entry itself is as it was");
});

test("a redactor that its command switches on reaches the record in the very next request", async (t) => {
	const redactor = (api) => {
		let isOn = false;
		api.registerCommand("redact", {
			handler() {
				isOn = true;
			},
		});
		const redact = (message) =>
			isOn && message.role === "user" ? JSON.parse(JSON.stringify(message).replace("hunter2", "[redacted]")) : message;
		api.on("context", ({ messages }) => ({ messages: messages.map(redact) }));
	};
	const pi = await startPi(t, { route: "completions", before: [redactor] });
	await pi.prompt("The password is hunter2.");
	await pi.chat();
	await pi.compact();
	assert.match((await pi.prompt()).raw, /hunter2/);
	await pi.session.prompt("/redact");
	assert.doesNotMatch((await pi.prompt()).raw, /hunter2/);
});
