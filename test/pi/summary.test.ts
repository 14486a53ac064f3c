import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { MAIN_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";

const BAD_SUMMARIES = {
	"cut off": { answer: { text: "## Goal\nHalf a wo", cutOff: true } },
	empty: { answer: { text: " \n" } },
	"a tool call": { answer: { calls: [{ name: "work", arguments: {} }] } },
	"a refusal": { answer: { text: "I'm sorry, but I can't help with that." } },
	"an error": { status: 400 },
	"over the size limit": { answer: { text: `## Goal\n${"x".repeat(5 * 2 ** 20)}` } },
};

for (const [name, fault] of Object.entries(BAD_SUMMARIES)) {
	describe(`a summary that is ${name}`, () => {
		test("is made again from a transcript", async (t) => {
			const pi = await startPi(t);
			const facts = await pi.chat();
			pi.emulator.fail("summary", fault);
			assert.ok((await pi.compact()).details.checkpoint);
			await pi.use("other");
			assertOnSummary(await pi.prompt(), facts);
		});

		test("twice over leaves the job to Pi, and what was billed is recorded", async (t) => {
			const pi = await startPi(t);
			const facts = await pi.chat();
			pi.emulator.fail("summary", { ...fault, hold: until(() => pi.emulator.all("native")[0]?.usage) });
			pi.emulator.fail("transcript", fault, 1);
			const entry = await pi.compact();

			assert.ok(!entry.fromHook);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /No summary could be made .* so Pi's own compaction runs/);
			const recorded = pi.branch.filter((item) => item.kind === "compaction_unused");
			assert.ok(recorded.some(({ usage }) => usage.output === pi.emulator.sizes.checkpoint));
		});
	});
}

test("a summary that hangs ends at the deadline, and Pi compacts", async (t) => {
	const pi = await startPi(t, { settings: { requestTimeoutMs: 500 } });
	const facts = await pi.chat();
	pi.emulator.hold("summary");
	assert.ok(!(await pi.compact()).fromHook);
	assertOnSummary(await pi.prompt(), facts);
});

for (const route of MAIN_ROUTES) {
	test(`on ${route} both halves are under way before either is answered`, async (t) => {
		const pi = await startPi(t, { route });
		await pi.chat();
		const release = pi.emulator.hold("native", "summary");
		const compacting = pi.compact();
		await until(() => pi.emulator.all("native", "summary").length === 2);
		release();
		assert.ok((await compacting).details.checkpoint);
		assert.equal(pi.emulator.last("summary").body.tool_choice === "none", route === "openai");
	});

	test(`on ${route} file lists are carried across compactions, in the details and in the text`, async (t) => {
		const pi = await startPi(t, { route });
		const touch = (name, path) => pi.prompt(`calls: ${JSON.stringify([{ name, arguments: { path, content: "x" } }])}`);
		await touch("write", "a.txt");
		await touch("read", "b.txt");
		await pi.chat();
		await pi.compact();
		await touch("read", "c.txt");
		await touch("write", "b.txt");
		await pi.chat();
		const { details, summary } = await pi.compact();

		assert.deepEqual([details.readFiles, details.modifiedFiles], [["c.txt"], ["b.txt", "a.txt"]]);
		assert.match(summary, /<read-files>\nc.txt\n<\/read-files>\n\n<modified-files>\na.txt\nb.txt\n<\/modified-files>$/);
		const sent = pi.emulator.last("summary").lines.map((line) => line.text);
		assert.equal(sent.join().match(/<(previous-)?summary>\n## Goal\nFACT-1/g).length, 1);
	});
}

test("once the cache has expired, only the native call pays for the whole prefix", async (t) => {
	const pi = await startPi(t, { models: { openai: { promptCache: { short: 0.001 } } } });
	await pi.work(8, 12_000);
	await pi.compact();
	assert.deepEqual(pi.emulator.all("summary"), []);
	const [{ usage, body }] = pi.emulator.all("transcript");
	assert.ok(usage.input < 6000);
	assert.deepEqual([usage.cacheWrite, body.prompt_cache_options], [0, { mode: "explicit" }]);
});

test("a route that shows no sign of a cache is not sent the prefix twice", async (t) => {
	const pi = await startPi(t, {
		route: "gateway",
		models: { gateway: { compat: { promptCacheKeyMode: "disabled" } } },
	});
	await pi.chat();
	assert.ok((await pi.compact()).details.checkpoint);
	assert.deepEqual(pi.emulator.all("summary"), []);
});

test("with the extension switched off after a checkpoint, Pi's compaction keeps the early facts", async (t) => {
	const pi = await startPi(t);
	const facts = await pi.chat();
	await pi.compact();
	pi.home.write("pi-provider-compaction.json", { enabled: false });
	await pi.session.reload();
	facts.push(...(await pi.chat()));
	assertOnCheckpoint(pi.emulator.last(), facts);

	await pi.compact();
	assert.equal(pi.emulator.all("native").length, 1);
	assertOnSummary(await pi.prompt(), facts);
});

test("two compactions close together, then a restart, lose nothing", async (t) => {
	const pi = await startPi(t);
	const facts = await pi.chat();
	await pi.compact();
	facts.push(...(await pi.chat(2)));
	const second = await pi.compact();
	await pi.restart();
	facts.push(...(await pi.chat(3)));
	await pi.compact();

	assert.ok(pi.emulator.last("native").raw.includes(second.details.checkpoint.state.items.at(-1).id));
	assertOnCheckpoint(await pi.prompt(), facts);
});

test("a finished instruction is never the last word: the real recent exchange follows the checkpoint", async (t) => {
	const pi = await startPi(t, { route: "azure" });
	await pi.prompt("Delete the temporary files, once.");
	for (let turn = 0; turn < 6; turn++) {
		await pi.session.sendCustomMessage(
			{ customType: "goal", content: "Carry on. ".repeat(240), display: false },
			{ triggerTurn: true },
		);
	}
	await pi.compact();
	const roles = (await pi.prompt()).lines.map((line) => line.role);
	assert.deepEqual(roles.slice(roles.indexOf("checkpoint"), roles.indexOf("checkpoint") + 2), [
		"checkpoint",
		"assistant",
	]);
});
