import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { codexLogin, MAIN_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";
import { filler } from "../support/work-tool.ts";

const PAGES = Array.from({ length: 15 }, (_, step) => `PAGE-${step + 1}of15`);
const unused = (entries) => entries.filter((entry) => entry.kind === "compaction_unused");
const prepared = (entries) => entries.filter((entry) => entry.kind === "compaction_prepared");
const halves = (pi) => pi.emulator.all("native", "summary");

/** Stops about 3,000 tokens under the threshold, with a compaction prepared or, if `held`, still running. */
async function nearThreshold(t, { held, ...options } = {}) {
	const pi = await startPi(t, options);
	const release = held && pi.emulator.hold("native", "summary");
	await pi.workUpToThreshold();
	await until(() => halves(pi).length === (options.route === "anthropic" ? 1 : 2));
	if (!held) await until(() => pi.statuses.at(-1) !== "preparing compaction");
	assert.deepEqual(pi.compactions, []);
	return { pi, release, cross: () => pi.prompt(`Note OVER-1. ${filler(20_000)}`) };
}

for (const route of [...MAIN_ROUTES, "anthropic"]) {
	test(`on ${route} the compaction that Pi asks for has already been made`, async (t) => {
		const { pi, cross } = await nearThreshold(t, { route, settings: { recall: route !== "azure" } });
		const requests = halves(pi).length;
		pi.emulator.hold("native", "summary", "transcript");
		await cross();

		assert.equal(pi.compactions.length, 1);
		assert.equal(halves(pi).length, requests);
		const next = await pi.prompt();
		assertOnCheckpoint(next, [...PAGES, "OVER-1"]);
		assert.equal(next.droppedThinking > 0, route === "gateway");
		assert.deepEqual(unused(pi.branch), []);
		assertNotices(pi);
	});
}

test("a job that is still running is joined, and what arrived meanwhile stays in the tail", async (t) => {
	const { pi, release, cross } = await nearThreshold(t, { held: true });
	assert.equal(pi.statuses.at(-1), "preparing compaction");
	const crossing = cross();
	await until(() => pi.session.isCompacting);
	await pi.session.sendCustomMessage({ customType: "note", content: "MEANWHILE-1", display: false });
	release();
	await crossing;

	assert.equal(halves(pi).length, 2);
	assertOnCheckpoint(await pi.prompt(), [...PAGES, "OVER-1", "MEANWHILE-1"]);
});

test("crossing on a final answer starts no turn, and crossing in a tool loop continues once", async (t) => {
	const { pi, cross } = await nearThreshold(t);
	const before = pi.emulator.all("turn").length;
	await cross();
	await sleep(50);
	assert.equal(pi.emulator.all("turn").length, before + 1);

	await pi.work(16, 12_000);
	assert.equal(pi.compactions.length, 2);
	assert.equal(pi.emulator.all("turn").length, before + 1 + 17);
	assert.equal(pi.branch.filter((entry) => entry.message?.role === "user").length, 3);
});

describe("a prepared result is not used, and its cost is recorded once, when", () => {
	const firstResult = (pi) => pi.branch.find((entry) => entry.message?.role === "toolResult").id;
	const cases = {
		"an edit touches what it covers": async ({ pi, cross }) => {
			pi.session.sessionManager.appendContextEdit(firstResult(pi), { content: `EDITED-1 ${filler(12_000)}` });
			await cross();
			const next = await pi.prompt();
			assertOnCheckpoint(next, ["EDITED-1", ...PAGES.slice(1)]);
			assert.ok(!JSON.stringify(next.lines).includes("PAGE-1of"));
		},
		"the user gives instructions": async ({ pi }) => {
			await pi.compact("keep STEER-1");
			assert.match(pi.emulator.last("native").raw, /STEER-1/);
		},
		"the model changes": async ({ pi, cross }) => {
			await pi.use("gateway");
			await cross();
			assert.equal(pi.compactions[0].details.checkpoint.identity.provider, "gateway");
		},
		"the account changes": async ({ pi, cross }) => {
			pi.home.edit("auth.json", (auth) => Object.assign(auth, { "openai-codex": codexLogin("account-s3cret-bob") }));
			await cross();
			assertOnCheckpoint(await pi.prompt(), PAGES);
		},
		"the user moves to a branch that lacks what it covers": async ({ pi }) => {
			await pi.session.navigateTree(firstResult(pi));
			const facts = await pi.chat();
			await pi.compact();
			const next = await pi.prompt();
			assertOnCheckpoint(next, ["PAGE-1of15", ...facts]);
			assert.ok(!JSON.stringify(next.lines).includes("PAGE-2of"));
		},
		"the tail outgrows it": async ({ pi }) => {
			pi.session.setAutoCompactionEnabled(false);
			const facts = await pi.chat(24);
			pi.session.setAutoCompactionEnabled(true);
			assertOnCheckpoint(await pi.prompt(), [...PAGES, ...facts]);
		},
		"Pi quits": ({ pi }) => pi.restart(),
	};
	for (const [name, act] of Object.entries(cases)) {
		test(name, async (t) => {
			const run = await nearThreshold(t, {
				route: "codex",
				window: 80_000,
				pi: { transport: "sse", compaction: { reserveTokens: 30_000 } },
			});
			const [native] = run.pi.emulator.all("native");
			await act(run);
			const entries = run.pi.session.sessionManager.getEntries();
			const first = entries.find((entry) => entry.customType === "pi-provider-compaction:prepared");
			assert.ok(run.pi.compactions.every(({ details }) => details.preparedId !== first.id));
			assert.deepEqual(unused(entries), []);
			const recorded = prepared(entries.slice(0, entries.indexOf(first)));
			assert.equal(recorded.length, 2);
			assert.ok(
				recorded.some(
					({ usage }) => usage.cacheRead === native.usage.cacheRead && usage.output === native.usage.output,
				),
			);
		});
	}
});

for (const [name, leave] of Object.entries({
	"/new": (pi) => pi.runtime.newSession(),
	"/reload": (pi) => pi.session.reload(),
	"/fork": (pi) => pi.runtime.fork(pi.branch.at(-1).id, { position: "at" }),
	"/tree": (pi) => pi.session.navigateTree(pi.branch.at(-3).id),
})) {
	test(`${name} closes the requests of a running job, which then writes nothing`, async (t) => {
		const { pi, release } = await nearThreshold(t, { held: true });
		await leave(pi);
		await until(() => halves(pi).every((exchange) => exchange.abandoned));
		const entries = pi.session.sessionManager.getEntries().length;
		release();
		await sleep(50);
		assert.equal(pi.session.sessionManager.getEntries().length, entries);
		assert.equal(pi.emulator.all("transcript").length, 0);
		assertNotices(pi);
	});
}

test("an abort while waiting for a running job closes it", async (t) => {
	const { pi, cross } = await nearThreshold(t, { held: true });
	const crossing = cross();
	await until(() => pi.session.isCompacting);
	await pi.session.abort();
	await crossing;
	await until(() => halves(pi).every((exchange) => exchange.abandoned));
	assert.deepEqual([pi.compactions, pi.emulator.all("transcript")], [[], []]);
});

test("a move to another branch during /compact cannot attach the result there", async (t) => {
	const pi = await startPi(t);
	await pi.chat();
	const release = pi.emulator.hold("native");
	const compacting = pi.compact();
	await until(() => pi.emulator.all("native").length === 1);
	pi.session.sessionManager.branch(pi.branch[4].id);
	release();
	await assert.rejects(compacting, /cancelled/);
	assert.deepEqual(pi.compactions, []);
	assertNotices(pi, /cancelled, because the history changed/);
});

test("a job whose summary failed is not repeated after each turn, and the compaction starts afresh", async (t) => {
	const pi = await startPi(t);
	pi.emulator.fail("summary", { status: 400 }, 1);
	pi.emulator.fail("transcript", { status: 400 }, 1);
	await pi.workUpToThreshold();
	await until(() => pi.emulator.all("transcript").length === 1 && pi.statuses.at(-1) !== "preparing compaction");
	await pi.chat(2);
	assert.equal(pi.emulator.all("summary").length, 1);
	await pi.prompt(filler(20_000));
	assertOnCheckpoint(await pi.prompt(), PAGES);
	assertNotices(pi);
});

test("a job whose native half failed still spares the wait", async (t) => {
	const prepare = (_home, emulator) => emulator.fail("native", { status: 400 });
	const { pi, cross } = await nearThreshold(t, { prepare });
	await cross();
	assert.equal(halves(pi).length, 2);
	assertOnSummary(await pi.prompt(), PAGES);
	assertNotices(pi, /HTTP 400/);
});

for (const [name, options] of Object.entries({
	"prepareAhead is off": { settings: { prepareAhead: false } },
	"Pi's automatic compaction is off": { pi: { compaction: { enabled: false } } },
	"the extension is switched off": { settings: { enabled: false } },
})) {
	test(`nothing is prepared when ${name}`, async (t) => {
		const pi = await startPi(t, options);
		await pi.workUpToThreshold();
		await sleep(50);
		assert.equal(pi.emulator.exchanges.length, 16);
	});
}

test("nothing is prepared on the first turn after /tree", async (t) => {
	const { pi } = await nearThreshold(t, { held: true });
	await pi.session.navigateTree(pi.branch.at(-2).id);
	await pi.prompt();
	await sleep(50);
	assert.equal(halves(pi).length, 2);
	await pi.prompt();
	await until(() => halves(pi).length === 4);
});

test("aborts that catch only the native half are not held against the route", async (t) => {
	const pi = await startPi(t);
	await pi.chat();
	const release = pi.emulator.hold("native");
	for (let round = 1; round <= 3; round++) {
		const compacting = pi.compact();
		await until(() => pi.emulator.all("native").length === round && pi.emulator.all("summary")[round - 1]?.usage);
		await sleep(100);
		pi.session.abortCompaction();
		await assert.rejects(compacting, /cancelled/);
	}
	release();
	assert.ok((await pi.compact()).details.checkpoint);
});

test("an abort while waiting for the native half of a background job saves no result", async (t) => {
	const pi = await startPi(t);
	pi.emulator.hold("native");
	await pi.workUpToThreshold();
	const crossing = pi.prompt(filler(20_000));
	await until(() => pi.session.isCompacting);
	await sleep(100);
	await pi.session.abort();
	await crossing;
	assert.doesNotMatch(pi.file, /compaction:prepared/);
});
