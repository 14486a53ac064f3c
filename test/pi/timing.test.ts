import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { ENTRY_FILE, EXTENSION, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { passTime } from "../support/clock.ts";
import { assertNotices, assertOnCheckpoint, factsOf, inputTokens } from "../support/expect.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";
import { AT_40K, isReady, PI_DEFAULTS, patiently, UNHURRIED } from "../support/timing.ts";
import { until } from "../support/until.ts";
import { chinese, filler, workTool } from "../support/work-tool.ts";

for (const route of ["codex", "anthropic", "completions"]) {
	test(`on ${route} an even tool loop is left with about Pi's tail, a little before Pi's threshold`, async (t) => {
		const { ours, alone, pi } = await besidePi(t, { route, window: 272_000, pi: PI_DEFAULTS }, async (pi) => {
			await patiently(pi).work(52, 20_000);
			const first = pi.emulator
				.all("turn")
				.find(
					(turn, index, all) =>
						index > 0 &&
						turn.usage &&
						inputTokens(turn) < inputTokens(all.slice(0, index).findLast(({ usage }) => usage)),
				);
			return { after: inputTokens(first), before: pi.compactions[0].tokensBefore };
		});
		assert.ok(ours.after < alone.after + 10_000 && ours.before < alone.before, JSON.stringify({ ours, alone }));
		assert.equal(pi.compactions[0].details.reason, "threshold");
		assert.match(pi.sizes.join(), /\d{3}k\/2\d\dk/);
	});
}

test('with "prepareAhead": false the timing is Pi\'s', async (t) => {
	const { ours, alone } = await besidePi(t, { settings: { prepareAhead: false } }, async (pi) => {
		await pi.work(18, 12_000);
		return pi.compactions[0].tokensBefore;
	});
	assert.equal(ours, alone);
});

test("a summary alone is made from the latest request, and Pi's cut keeps what it also describes", async (t) => {
	const options = { route: "completions", pi: { compaction: { keepRecentTokens: 3000 } } };
	const { ours, alone, pi } = await besidePi(t, options, async (pi) => {
		await pi.chat(12);
		await pi.compact();
		return factsOf(await pi.prompt());
	});
	assert.deepEqual(ours.verbatim, alone.verbatim);
	assert.ok(ours.summary.includes("FACT-12"));
	assert.equal(pi.emulator.all("summary").length, 1);
});

describe("another extension", () => {
	test("hears of a compaction at compactAt, and sees the user's real reserveTokens", async (t) => {
		const heard = [];
		const listener = (api) => {
			api.on("session_before_compact", ({ preparation }) => void heard.push(preparation.settings.reserveTokens));
			api.on("session_compact", ({ compactionEntry }) => void heard.push(compactionEntry.details.reason));
		};
		const pi = patiently(await startPi(t, { ...AT_40K, before: [listener] }));
		await pi.work(15, 12_000);
		assert.deepEqual(heard, [10_000, "compactAt"]);
	});

	test("can cancel it, and is asked again only once a tail's worth has been added", async (t) => {
		const sizes = [];
		const objector = (api) =>
			api.on("session_before_compact", ({ preparation }) =>
				sizes.push(preparation.tokensBefore) < 3 ? { cancel: true } : undefined,
			);
		const pi = patiently(await startPi(t, { ...AT_40K, before: [objector] }));
		await pi.work(19, 12_000);
		assert.equal(pi.compactions.length, 1);
		assert.deepEqual(
			sizes.slice(1).map((size, index) => Math.round((size - sizes[index]) / 3000)),
			[3, 3],
		);
		assert.equal(pi.emulator.all("native").length, 1);
	});

	function startBeside(t, route, file, handler) {
		const prepare = (home) => {
			const other = home.write(file, `export default (pi) => pi.on("session_before_compact", ${handler});`);
			home.edit("settings.json", (settings) => Object.assign(settings, { extensions: [ENTRY_FILE, other] }));
		};
		return startPi(t, { ...AT_40K, route, prepare, alone: true }).then(patiently);
	}

	test("that compacts is asked at compactAt, and is named by itself and not by its package", async (t) => {
		const compacts = "({ preparation }) => ({ compaction: { ...preparation, summary: '[step 0 of 0 size 0]' } })";
		const pi = await startBeside(t, "anthropic", "node_modules/bundle/extensions/my-compactor.ts", compacts);
		await pi.work(26, 12_000);
		assert.deepEqual(
			pi.compactions.map(({ details, tokensBefore }) => [details, tokensBefore < 45_000]),
			Array(2).fill([undefined, true]),
		);
		assert.equal(sideRequests(pi).length, 1);
		assertNotices(pi, /conflicts with my-compactor,/);
	});

	test("that only listens is left the first compaction at compactAt where there is no checkpoint", async (t) => {
		const pi = await startBeside(t, "completions", "listener.ts", "() => undefined");
		await pi.work(26, 12_000);
		assert.deepEqual(
			pi.compactions.map(({ fromHook }) => Boolean(fromHook)),
			[false, true],
		);
		assertNotices(pi);
	});
});

describe("with a result ready past compactAt, the next morning's first request is the compacted one", () => {
	for (const restarts of [false, true]) {
		test(restarts ? "after a restart" : "in the same process", async (t) => {
			const prepare = (home) => {
				const editor = home.write("editor.ts", 'export default (pi) => pi.on("context", () => undefined);');
				home.edit("settings.json", (settings) => Object.assign(settings, { extensions: [editor] }));
			};
			const pi = await startPi(t, { ...AT_40K, prepare });
			const release = pi.emulator.hold("native", "summary");
			await pi.work(15, 12_000);
			release();
			await isReady(pi);
			passTime(t, 12 * 60);
			if (restarts) await pi.restart();
			const turns = pi.emulator.all("turn").length;
			assertOnCheckpoint(await pi.prompt(), ["TASK-1"]);
			assert.deepEqual([pi.emulator.all("turn").length, sideRequests(pi).length], [turns + 1, 2]);
		});
	}
});

test("Pi keeps the cache warm while a second result waits for compactAt", async (t) => {
	const warm = (api) => api.on("cache_warming_decision", () => ({ action: "warm" }));
	const models = { anthropicLogin: { promptCache: { short: 10.3 } } };
	const pi = patiently(await startPi(t, { ...AT_40K, route: "anthropicLogin", before: [warm], models }));
	await pi.work(22, 12_000);
	await isReady(pi);
	await pi.prompt();
	assert.equal(pi.compactions.length, 1);
	const before = pi.emulator.all("warm-up").length;
	await until(() => pi.emulator.all("warm-up").length > before + 1);
});

describe("a compactAt that is hard to meet", () => {
	const limits = { window: 272_000, pi: PI_DEFAULTS };

	for (const checkpoint of [14_200, 19_000]) {
		test(`does not buy again a checkpoint of ${checkpoint} tokens that was too large, also after a restart`, async (t) => {
			const pi = await startPi(t, { ...limits, settings: { compactAt: "60k" }, emulator: { sizes: { checkpoint } } });
			await patiently(pi).work(14, 28_000);
			await pi.restart();
			await patiently(pi).work(12, 28_000);
			const used = pi.compactions.filter(({ details }) => details.checkpoint).length;
			const waiting = Number(pi.statuses.at(-1) === "compaction ready");
			assert.ok(pi.compactions.length >= 3);
			assert.ok(pi.emulator.all("native").length - used - waiting <= 1);
		});
	}

	for (const [name, more] of Object.entries({
		"a 60k system prompt": { prepare: (home) => home.write("APPEND_SYSTEM.md", filler(240_000)) },
		"Chinese text": { tool: workTool(undefined, (progress, text) => `${progress} ${chinese(text.length / 4)}`) },
	})) {
		test(`with ${name} says so, and prepares for Pi's threshold`, async (t) => {
			const pi = patiently(await startPi(t, { ...limits, settings: { compactAt: "100k" }, ...more }));
			await pi.work(more.tool ? 27 : 21, 40_000);
			assertNotices(pi, /"compactAt": "100k" leaves no room.*Pi's threshold applies/);
			assert.ok(pi.compactions[0].tokensBefore > 200_000);
			assert.ok(pi.compactions[0].details.preparedId);
		});
	}
});

describe("print runs", () => {
	const say = (home, prompt) => runPi(home, [...WORK_TOOL, ...EXTENSION, "-c", "-p", prompt]);

	test("that are short buy nothing ahead near the threshold", async (t) => {
		const { home, emulator } = await startHome(t, {
			pi: { compaction: { keepRecentTokens: 8000 } },
			emulator: UNHURRIED,
		});
		await runPi(home, [...WORK_TOOL, "-p", "[step 0 of 14 size 12000]"]);
		for (let run = 0; run < 2; run++) await say(home, "[step 0 of 3 size 400]");
		assert.equal(emulator.exchanges.length, emulator.all("turn").length);
	});

	test("that start past compactAt compact first", async (t) => {
		const { home, emulator } = await startHome(t, AT_40K);
		await runPi(home, [...WORK_TOOL, "-p", "Do TASK-1. [step 0 of 15 size 12000]"]);
		await say(home, "Go on.");
		assertOnCheckpoint(emulator.last(), ["TASK-1"]);
		assert.equal(emulator.all("turn").length, 17);
	});
});

test("standing instructions reach a background compaction, and those of /compact are added", async (t) => {
	const pi = await startPi(t, { settings: { instructions: "Keep every STANDING-1." } });
	await pi.workUpToThreshold();
	await isReady(pi);
	for (const { raw } of sideRequests(pi)) assert.match(raw, /STANDING-1/);
	await pi.compact("And ONCE-1.");
	assert.equal(sideRequests(pi).length, 4);
	for (const { raw } of sideRequests(pi).slice(2)) assert.match(raw, /STANDING-1\.\\n\\nAnd ONCE-1/);
});

test("the debug log has each decision and compaction, and nothing of the conversation", async (t) => {
	const log = join(mkdtempSync(join(tmpdir(), "log-")), "debug.log");
	t.after(() => rmSync(dirname(log), { recursive: true }));
	const pi = await startPi(t, { env: { PI_PROVIDER_COMPACTION_DEBUG: log }, settings: { instructions: "PRIVATE-1" } });
	await patiently(pi).work(16, 12_000);
	const text = readFileSync(log, "utf8");
	assert.match(text, /"decision":"start","protocol":"remote-v2".*"decision":"apply".*"event":"compaction"/s);
	assert.doesNotMatch(text, /TASK|PAGE|PRIVATE|fox|s3cret|127\.0\.0\.1/);
});
