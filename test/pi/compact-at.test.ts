import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { EXTENSION, RpcPi, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { assertKnowsOnce, assertNotices, assertOnCheckpoint, factsOf, inputTokens } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { carriesSummary } from "../support/requests.ts";
import { UNHURRIED } from "../support/timing.ts";
import { until } from "../support/until.ts";

const SIZE = 40_000;
const pagesOf = (steps) => Array.from({ length: steps }, (_, step) => `PAGE-${step + 1}of${steps}`);
const halves = (emulator) => emulator.all("native", "summary", "transcript");
const options = (settings, more) => ({
	window: 200_000,
	pi: { compaction: { keepRecentTokens: 8000 } },
	emulator: UNHURRIED,
	...more,
	settings: { compactAt: SIZE, ...settings },
});

/** Stops between the start of preparing and the size itself, with a result ready. */
async function readyBelowSize(t, more) {
	const pi = await startPi(t, options({}, more));
	await pi.work(11, 12_000);
	await until(() => pi.statuses.at(-1) === "compaction ready");
	assert.deepEqual(pi.compactions, []);
	return pi;
}

for (const route of ["openai", "codex", "gateway", "anthropic", "completions"]) {
	test(`on ${route} a tool loop is compacted at that size, by Pi's own procedure, and goes on`, async (t) => {
		const pi = await startPi(t, options({}, { route }));
		const last = await pi.work(36, 12_000);

		assert.ok(pi.compactions.length >= 2);
		for (const { tokensBefore, details } of pi.compactions) {
			assert.ok(tokensBefore >= SIZE, `compacted at ${tokensBefore}`);
			assert.equal(details.reason, "compactAt");
		}
		assert.equal(pi.events.length, 2 * pi.compactions.length);
		assert.ok(!pi.statuses.some((status) => status?.startsWith("compacting")), "nobody waited");
		assert.equal(pi.branch.filter((entry) => entry.message?.role === "toolResult").length, 36);
		// On Chat Completions, these results are cheaper to summarise from Pi's shortened transcript.
		if (route !== "completions") assertOnCheckpoint(last, pagesOf(36));
		assertKnowsOnce(last, ["TASK-1"]);
		assert.ok(factsOf(last).verbatim.length >= 2);
		const firstAfter = pi.emulator
			.all("turn")
			.find((request) => !request.error && (request.hasCheckpoint || carriesSummary(request)));
		assert.ok(firstAfter.tools.includes("recall_history"));
		assertNotices(pi);
	});
}

for (const [compactAt, expected] of [
	["40k", 40_000],
	["0.05M", 50_000],
	["30%", 60_000],
]) {
	test(`"${compactAt}" for one provider means ${expected} tokens`, async (t) => {
		const pi = await startPi(t, options({ compactAt: false, providers: { openai: { compactAt } } }));
		await pi.work(Math.floor(expected / 3000) - 2, 12_000);
		await until(() => pi.statuses.at(-1) === "compaction ready");
		await pi.work(3, 12_000);
		const [{ tokensBefore }] = pi.compactions;
		assert.ok(tokensBefore >= expected && tokensBefore < expected + 3500, `compacted at ${tokensBefore}`);
	});
}

test("turns go on past that size while the result is late, and it is applied when it comes", async (t) => {
	const pi = await startPi(t, options());
	const release = pi.emulator.hold("native", "summary");
	assert.ok(inputTokens(await pi.work(18, 12_000)) > SIZE + 10_000);
	release();
	await until(() => pi.statuses.at(-1) === "compaction ready");
	await pi.prompt();
	assertOnCheckpoint(await pi.prompt(), pagesOf(18));
	assert.equal(halves(pi.emulator).length, 2);
});

test("prompts that are queued when it is applied arrive once", async (t) => {
	const pi = await readyBelowSize(t);
	const stop = pi.session.subscribe(({ type }) => {
		if (type !== "tool_execution_start") return;
		stop();
		pi.session.steer("Note STEERED-1.");
		pi.session.followUp("Note FOLLOWING-1.");
	});
	const last = await pi.work(1, 30_000);
	assert.equal(pi.compactions.length, 1);
	assertOnCheckpoint(last, [...pagesOf(11), "STEERED-1", "FOLLOWING-1"]);
});

test("Pi still recovers from an overflow while a result is ready", async (t) => {
	const pi = await readyBelowSize(t);
	pi.emulator.fail("turn", { status: 400, body: { error: { message: "Your input exceeds the context window." } } }, 1);
	assertKnowsOnce(await pi.prompt("x".repeat(30_000)), ["TASK-1"]);
	assert.deepEqual(
		pi.compactions.map(({ details }) => details.reason),
		["overflow"],
	);
});

describe("another extension's draft at the end of that turn", () => {
	const drafting = (draftOf) => (api) =>
		api.on("turn_end", ({ entries, toolResults }, ctx) =>
			JSON.stringify(toolResults).includes("PAGE-1of1") && !JSON.stringify(toolResults).includes("PAGE-1of11")
				? { entries: [...entries, draftOf(ctx.sessionManager.getBranch())] }
				: undefined,
		);

	test("is kept", async (t) => {
		const pi = await readyBelowSize(t, { before: [drafting(() => ({ type: "custom", customType: "theirs" }))] });
		await pi.work(1, 30_000);
		assert.equal(pi.branch[pi.branch.indexOf(pi.compactions[0]) - 1].customType, "theirs");
	});

	test("spoils the result if it edits what that covers", async (t) => {
		const edit = (branch) => ({
			type: "context_edit",
			targetId: branch.find((entry) => entry.message?.role === "toolResult").id,
			replacement: { content: "EDITED-1" },
		});
		const pi = await readyBelowSize(t, { before: [drafting(edit)] });
		await pi.work(1, 30_000);
		assert.doesNotMatch(JSON.stringify((await pi.work(4, 12_000)).lines), /PAGE-1of11/);
	});
});

for (const [name, more] of Object.entries({
	"Pi's automatic compaction is off": { pi: { compaction: { enabled: false } } },
	'"enabled" is false': { settings: { enabled: false } },
	'"protocol" is "none"': { settings: { protocol: "none" } },
	"Pi would compact first anyway": { window: 70_000, compactAt: "1M" },
})) {
	test(`it does nothing when ${name}`, async (t) => {
		const pi = await startPi(t, options({ compactAt: more.compactAt ?? SIZE, ...more.settings }, more));
		await pi.work(14, 12_000);
		assert.deepEqual([pi.compactions, halves(pi.emulator), pi.notices], [[], [], []]);
	});
}

for (const compactAt of [9000, "5%", "lots"]) {
	test(`${compactAt} gets one message with the least that would do, and is ignored`, async (t) => {
		const pi = await startPi(t, options({ compactAt }));
		await pi.work(6, 12_000);
		assert.deepEqual(halves(pi.emulator), []);
		assertNotices(pi, /compactAt.*36,?000/);
	});
}

describe("through the command line", () => {
	const ARGS = [...WORK_TOOL, ...EXTENSION];
	const [FIRST, SECOND] = ["[step 0 of 11 size 12000]", "Do TASK-1. [step 0 of 6 size 12000]"];

	for (const mode of ["text", "json"]) {
		test(`in ${mode} mode`, async (t) => {
			const { home, emulator } = await startHome(
				t,
				options({ compactAt: 25_000 }, { pi: { compaction: { keepRecentTokens: 2500 } } }),
			);
			emulator.fail("turn", {}, 8);
			emulator.fail("turn", { hold: until(() => halves(emulator).length === 2).then(() => sleep(300)) });
			const { stdout, stderr } = await runPi(home, [...ARGS, "--mode", mode, "-p", "[step 0 of 9 size 12000]"]);
			assertOnCheckpoint(emulator.last(), pagesOf(9));
			assert.equal(stderr, "");
			assert.equal(stdout.includes("compaction_start"), mode === "json");
		});
	}

	test("in RPC mode", async (t) => {
		const { home, emulator, cleanUp } = await startHome(t, options());
		const pi = new RpcPi(home, ARGS);
		cleanUp(() => pi.stop());
		await pi.prompt(FIRST);
		await until(() => pi.events.some((event) => event.statusText === "compaction ready"));
		await pi.prompt(SECOND);
		assertOnCheckpoint(emulator.last(), [...pagesOf(11), "TASK-1"]);
		assert.ok(pi.events.some((event) => event.type === "compaction_end" && event.result));
	});
});
