import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { describe, test } from "node:test";
import { assertKnowsOnce, assertNotices, assertOnCheckpoint } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";
import { filler } from "../support/work-tool.ts";

const READY = "compaction ready";
const PAGES = Array.from({ length: 15 }, (_, step) => `PAGE-${step + 1}of15`);
const halves = (pi) => pi.emulator.all("native", "summary", "transcript");
const cross = (pi) => pi.prompt(`Note OVER-1. ${filler(20_000)}`);
const tokensIn = (usages) =>
	usages.reduce((sum, usage) => sum + usage.input + usage.cacheRead + usage.cacheWrite + usage.output, 0);

async function startReady(t, options) {
	const pi = await startPi(t, options);
	await pi.prompt("The password is HIDDEN-1.");
	await pi.workUpToThreshold();
	await until(() => pi.statuses.at(-1) === READY);
	return pi;
}

const INTERRUPTIONS = {
	"a restart": (pi) => pi.restart(),
	"/reload": (pi) => pi.session.reload(),
	"/fork": (pi) => pi.runtime.fork(pi.branch.at(-1).id, { position: "at" }),
	"a look at another model": async (pi, route) => {
		await pi.use("other");
		assert.equal(pi.statuses.at(-1), undefined);
		await pi.use(route);
	},
	"a look at another branch": async (pi) => {
		const leaf = pi.branch.at(-1).id;
		await pi.session.navigateTree(pi.branch.find((entry) => entry.message?.role === "assistant").id);
		assert.equal(pi.statuses.at(-1), undefined);
		await pi.session.navigateTree(leaf);
	},
};

for (const route of ["codex", "anthropic", "completions"]) {
	describe(`on ${route} a finished result is bought once, counted once, and used after`, () => {
		for (const [name, interrupt] of Object.entries(INTERRUPTIONS)) {
			test(name, async (t) => {
				const pi = await startReady(t, { route });
				const bought = halves(pi);
				await interrupt(pi, route);
				assert.equal(pi.statuses.at(-1), READY);
				await cross(pi);

				assert.equal(pi.compactions.length, 1);
				assert.deepEqual(halves(pi), bought);
				assertKnowsOnce(await pi.prompt(), route === "completions" ? ["TASK-1", "OVER-1"] : [...PAGES, "OVER-1"]);
				const counted = pi.branch.flatMap((entry) => (entry.type === "message" ? [] : (entry.usage ?? [])));
				assert.equal(tokensIn(counted), tokensIn(bought.map(({ usage }) => usage)));
				assertNotices(pi);
			});
		}
	});
}

describe("after a restart beside an extension that edits requests", () => {
	const editing = (word) => (api) =>
		api.on("before_provider_request", ({ payload }) =>
			JSON.parse(JSON.stringify(payload).replaceAll(word, "[redacted]")),
		);

	test("it is used once a turn has shown the range unaltered", async (t) => {
		const pi = await startReady(t);
		await pi.restart({ after: [editing("ABSENT-1")] });
		assert.notEqual(pi.statuses.at(-1), READY);
		await cross(pi);
		assert.deepEqual([pi.compactions.length, halves(pi).length], [1, 2]);
	});

	for (const [name, compact] of Object.entries({ "after a turn": cross, "before any turn": (pi) => pi.compact() })) {
		test(`it is not used if it holds what is now hidden, ${name}`, async (t) => {
			const pi = await startReady(t);
			await pi.restart({ after: [editing("HIDDEN-1")] });
			await compact(pi);
			const next = await pi.prompt();
			assertOnCheckpoint(next, PAGES);
			assert.doesNotMatch(JSON.stringify(next.lines), /HIDDEN-1/);
		});
	}
});

test("a damaged record is passed over", async (t) => {
	const pi = await startReady(t);
	const damaged = pi.file.replace('"coverage":{', '"coverage":7,"x":{');
	await pi.restart({ between: (file) => writeFileSync(file, damaged) });
	await cross(pi);
	assert.equal(halves(pi).length, 4);
	assertOnCheckpoint(await pi.prompt(), PAGES);
});

test("a result is not saved on a branch that lacks what it covers", async (t) => {
	const pi = await startPi(t);
	const release = pi.emulator.hold("native", "summary");
	await pi.workUpToThreshold();
	await until(() => halves(pi).length === 2);
	pi.session.sessionManager.branch(pi.branch[4].id);
	release();
	await until(() => pi.statuses.at(-1) !== "preparing compaction");
	assert.doesNotMatch(pi.file, /compaction:prepared/);
});

for (const [name, { emulator, restarts }] of Object.entries({
	"on the first turn after a restart": { restarts: true },
	"where no usage is reported": { emulator: { reportsUsage: false } },
})) {
	test(`preparing begins in time ${name}`, async (t) => {
		const pi = await startPi(t, {
			emulator,
			alone: restarts,
			window: 100_000,
			pi: { compaction: { reserveTokens: 50_000 } },
		});
		await pi.workUpToThreshold();
		if (restarts) await pi.restart({ alone: false });
		await pi.prompt();
		await until(() => pi.statuses.at(-1) === READY);
		pi.emulator.hold("native", "summary", "transcript");
		await cross(pi);
		assertOnCheckpoint(await pi.prompt(), PAGES);
	});
}

test("after a restart it waits for a turn if an extension that edits requests has been updated", async (t) => {
	const write = (home) => home.write("extensions/editor.ts", 'export default (pi) => pi.on("context", () => {});');
	const pi = await startReady(t, { prepare: write });
	await pi.restart();
	assert.equal(pi.statuses.at(-1), READY);
	await pi.restart({ between: () => write(pi.home) });
	assert.notEqual(pi.statuses.at(-1), READY);
});
