import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ENTRY_FILE, EXTENSION, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { passTime } from "../support/clock.ts";
import { assertNotices, assertOnCheckpoint, assertOnSummary, factsOf, inputTokens } from "../support/expect.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";
import { until } from "../support/until.ts";
import { chinese, filler, workTool } from "../support/work-tool.ts";

const PI_DEFAULTS = { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } };
const AT_40K = { window: 200_000, pi: { compaction: { keepRecentTokens: 8000 } }, settings: { compactAt: 40_000 } };
/** Turns take longer than the stand-in needs for a compaction, so that one is ready in time. */
const UNHURRIED = { latencyMs: ({ kind }) => (kind === "turn" ? 40 : 0) };
const isReady = (pi) => until(() => pi.statuses.at(-1) === "compaction ready");

/** Lets every result be finished before the next step, as the pace of real work does. */
function patiently(pi) {
	pi.session.agent.subscribe(({ type }) =>
		type === "turn_end" ? until(() => pi.statuses.at(-1) !== "preparing compaction") : undefined,
	);
	return pi;
}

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
	await pi.work(21, 12_000);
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

describe("compactWhenIdle", () => {
	/** Pi refreshes a cache ten seconds before it expires, so this one is due a second after each request. */
	const LIFETIME = { promptCache: { short: 11 } };
	const warm = (api) => api.on("cache_warming_decision", () => ({ action: "warm" }));
	const start = (t, route, more) =>
		startPi(t, {
			...AT_40K,
			route,
			models: { [route]: LIFETIME },
			settings: { compactWhenIdle: "40k" },
			before: [warm],
			...more,
		});
	async function takeBreak(t, route, more) {
		const pi = await start(t, route, more);
		await pi.work(30, 6000);
		const warmUps = pi.emulator.all("warm-up").length;
		await isReady(pi);
		assert.equal(pi.emulator.all("warm-up").length, warmUps, "it takes the place of Pi's refresh");
		return pi;
	}

	for (const [route, kind] of [
		["anthropicLogin", "native"],
		["openai", "summary"],
	]) {
		for (const restarts of [false, true]) {
			test(`on ${route} one call is made over a break, and used when the cache has expired${restarts ? ", after a restart" : ""}`, async (t) => {
				const pi = await takeBreak(t, route);
				assert.deepEqual(pi.compactions, []);
				passTime(t, 1);
				if (restarts) await pi.restart();
				(kind === "native" ? assertOnCheckpoint : assertOnSummary)(await pi.prompt(), ["TASK-1", "PAGE-1of30"]);
				assert.deepEqual(
					sideRequests(pi).map((request) => request.kind),
					[kind],
				);
				assert.equal(pi.compactions[0].details.reason, "compactWhenIdle");
			});
		}
	}

	test("without Pi's warming, a timer does the same", async (t) => {
		await takeBreak(t, "openai", { pi: { ...AT_40K.pi, cacheWarming: "off" } });
	});

	test("a user who is back in time keeps the whole window, however long the tail, and the next break has a new result", async (t) => {
		const pi = await takeBreak(t, "openai");
		await pi.work(10, 6000);
		assert.deepEqual(pi.compactions, []);
		await until(() => sideRequests(pi).length === 2);
	});

	for (const [name, route, more, steps] of [
		["below that size", "openai", {}, 20],
		["where the cache's lifetime is unknown", "completions", { models: {} }, 30],
	]) {
		test(`nothing is made ${name}`, async (t) => {
			const pi = await start(t, route, more);
			await pi.work(steps, 6000);
			await sleep(1500);
			assert.deepEqual(sideRequests(pi), []);
		});
	}

	test("it keeps no print run alive", async (t) => {
		const { home, emulator } = await startHome(t, { ...AT_40K, settings: { compactWhenIdle: "40k" } });
		await runPi(home, [...WORK_TOOL, ...EXTENSION, "-p", "[step 0 of 15 size 12000]"]);
		assert.equal(emulator.exchanges.length, 16);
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
