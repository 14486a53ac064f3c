import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { describe, test } from "node:test";
import { exchange } from "../support/history.ts";
import { bury, lastPromptId } from "../support/past.ts";
import { startPi } from "../support/pi.ts";
import { readIn } from "../support/requests.ts";

for (const route of ["anthropic", "openai"]) {
	describe(`beside a checkpoint on ${route}`, () => {
		const neighboursOfRecord = ({ lines }) => {
			const place = lines.findIndex(({ role }) => role === "record");
			return place < 0 ? undefined : { before: lines[place - 1], text: lines[place].text, after: lines[place + 1] };
		};
		async function startThinking(t, level = "high") {
			const pi = await startPi(t, { route });
			pi.session.setThinkingLevel(level);
			await pi.prompt("Publish the release.");
			return pi;
		}

		test("it precedes kept messages that have no reasoning", async (t) => {
			const seed = (manager) => [1, 2, 3, 4, 5, 6].map((count) => exchange(manager, `FACT-${count}`));
			const pi = await startPi(t, { route, seed });
			await pi.compact();
			assert.equal(neighboursOfRecord(await pi.prompt()).before.role, "checkpoint");
		});

		test("mid-loop it waits for a prompt that does not break into the loop, and calls nothing unfinished", async (t) => {
			const pi = await startThinking(t);
			const stop = pi.session.subscribe(({ type }) => {
				if (type !== "tool_execution_start" || pi.compactions.length === 0) return;
				stop();
				pi.session.steer("Only look.");
			});
			const last = await pi.work(20, 12_000);
			assert.ok(last.hasCheckpoint && readIn(last).includes("Only look."));
			assert.deepEqual(pi.emulator.all("turn").filter(neighboursOfRecord), []);

			const next = await pi.prompt("What did you see?");
			const { before, text, after } = neighboursOfRecord(next);
			assert.deepEqual([before.role, after.text, next.droppedThinking], ["assistant", "What did you see?", 0]);
			assert.doesNotMatch(text, /unfinished/);
		});

		test("a record that an older release saved stays where its entry is", async (t) => {
			const pi = await startThinking(t);
			await bury(pi);
			await pi.session.sendCustomMessage({ customType: "note", content: "Written later.", display: true });
			const saved = pi.file.replace(',"recordPlace":"before-prompt"', "");
			assert.notEqual(saved, pi.file);
			await pi.restart({ between: (file) => writeFileSync(file, saved) });
			assert.equal(neighboursOfRecord(await pi.prompt()).after.text, "Written later.");
		});
	});
}

test("on anthropic, thinking that followed a record goes when the next compaction keeps it without that record", async (t) => {
	const pi = await startPi(t, { route: "anthropic" });
	pi.session.setThinkingLevel("high");
	await pi.prompt("A first wish.");
	await pi.work(20, 12_000);
	await pi.prompt("A short wish.");
	await pi.compact();
	assert.equal(pi.compactions.length, 2);
	await pi.prompt();
	const next = await pi.prompt();
	assert.ok(next.hasCheckpoint && next.lines.some(({ role, text }) => role === "user" && text === "A short wish."));
	assert.equal(next.droppedThinking, 0);
	assert.equal(next.raw.match(/"type":"thinking","thinking"/g).length, 1, "newer thinking stays");
});

test("on anthropic, a withdrawal costs the thinking before it and no later thinking, also after a restart", async (t) => {
	const pi = await startPi(t, { route: "anthropic" });
	pi.session.setThinkingLevel("high");
	await pi.prompt("A mistaken wish.");
	const id = lastPromptId(pi);
	await bury(pi);
	await pi.prompt();
	pi.session.sessionManager.appendContextEdit(id, null);
	const thoughts = async () => (await pi.prompt()).raw.split('"type":"thinking","thinking"').length - 1;
	assert.deepEqual([await thoughts(), await thoughts()], [0, 1]);
	await pi.restart();
	assert.equal(await thoughts(), 2);
	assert.equal(pi.emulator.last().droppedThinking, 0);
});
