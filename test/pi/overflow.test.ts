import assert from "node:assert/strict";
import { test } from "node:test";
import {
	assertKnowsOnce,
	assertNotices,
	assertOnCheckpoint,
	assertOnSummary,
	factsOf,
	inputTokens,
} from "../support/expect.ts";
import { assistant, call, exchange, IMAGE_BYTES, image, result } from "../support/history.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { MAIN_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";
import { chinese, filler, workTool } from "../support/work-tool.ts";

const SMALL = { window: 20_000, pi: { compaction: { reserveTokens: 4000 } } };
const PI_DEFAULTS = { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } };

for (const route of [...MAIN_ROUTES, "anthropic"]) {
	test(`on ${route} one result that is larger than the window is compacted, and the turn resumes`, async (t) => {
		const pi = await startPi(t, { route, ...SMALL });
		const facts = await pi.chat(3);
		assertOnSummary(await pi.work(1, 120_000), [...facts, "TASK-4"]);
		assert.equal(pi.branch.filter((entry) => entry.message?.role === "toolResult").length, 1);
		assert.deepEqual(pi.emulator.rejected(), []);
	});

	test(`on ${route} a 32k window asks for no checkpoint, and work goes on`, async (t) => {
		const pi = await startPi(t, {
			route,
			window: 32_000,
			pi: PI_DEFAULTS,
			emulator: { sizes: { checkpoint: 14_200 } },
		});
		assertOnSummary(await pi.work(20, 8000), ["TASK-1"]);
		assert.deepEqual(pi.emulator.all("native"), []);
		assertNotices(pi, /window is too small/, /frees too little/);
	});
}

test("Pi alone is stuck on a result that is larger than the window", async (t) => {
	const pi = await startPi(t, { ...SMALL, alone: true });
	await pi.chat(3);
	assert.match((await pi.tryPrompt("[step 0 of 1 size 120000]")).errorMessage, /exceeds the context window/);
});

test("a second such result at once stops the turn, as Pi sees nothing to compact, and the next prompt goes on", async (t) => {
	const sizes = [120_000, 120_000];
	const pi = await startPi(t, { ...SMALL, tool: workTool(() => sizes.shift() ?? 100) });
	const facts = await pi.chat(3);
	assert.match((await pi.tryPrompt("[step 0 of 2 size 120000]")).errorMessage, /exceeds the context window/);
	assertOnSummary(await pi.prompt(), facts);
});

test("a prompt that is larger than the window is summarised in pieces, and answered", async (t) => {
	const pi = await startPi(t, SMALL);
	const facts = await pi.chat(3);
	assertOnSummary(await pi.prompt(`FIRST-1 ${filler(100_000)} MIDDLE-1 ${filler(100_000)} LAST-1`), [
		...facts,
		"FIRST-1",
		"MIDDLE-1",
		"LAST-1",
	]);
});

test("after a switch to a model whose window is a fraction of the history, the next prompt succeeds", async (t) => {
	const pi = await startPi(t, { window: 200_000, windows: { gateway: 20_000 }, pi: SMALL.pi });
	const facts = await pi.chat(100);
	await pi.use("gateway");
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, /history is larger than the window/);
});

test("text that is denser than Pi estimates is summarised in smaller pieces", async (t) => {
	const pi = await startPi(t, { window: 200_000, windows: { gateway: 20_000 }, pi: SMALL.pi });
	const facts = await pi.chat(50);
	await pi.use("gateway");
	pi.emulator.windowOf = () => 6000;
	assertOnSummary(await pi.prompt(), facts);
});

test("after three compactions, a provider with a smaller window gets a summary that fits", async (t) => {
	const pi = await startPi(t, { windows: { other: 20_000 }, pi: SMALL.pi });
	const facts = [];
	for (let round = 0; round < 3; round++) {
		facts.push(...(await pi.chat(20)));
		await pi.compact();
	}
	await pi.use("other");
	assertOnSummary(await pi.prompt(), facts);
});

test("a checkpoint that frees nothing is not saved", async (t) => {
	const pi = await startPi(t, { emulator: { sizes: { checkpoint: 9000 } } });
	const facts = await pi.chat();
	await pi.compact();
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, /no smaller than what it covers/);
});

test("a checkpoint that leaves too little room is not saved, and is not asked for again", async (t) => {
	const pi = await startPi(t, { emulator: { sizes: { checkpoint: 40_000 } }, settings: { prepareAhead: false } });
	await pi.work(40, 12_000);
	assert.equal(pi.compactions.length, 2);
	assert.equal(pi.emulator.all("native").length, 1);
	assertNotices(pi, /would leave too little of the window/, /window is too small/);
});

for (const route of MAIN_ROUTES) {
	test(`on ${route} a session with a result whose call was folded away can be compacted and continued`, async (t) => {
		const seed = (manager) => {
			assistant(manager, [call("lost|fc_1")]);
			manager.appendCompaction("EARLY-1", manager.appendCustomEntry("mark"), 0);
			result(manager, "lost|fc_1", "LATE-1");
			for (const fact of ["PAST-1", "PAST-2", "PAST-3", "PAST-4"]) exchange(manager, fact);
		};
		const pi = await startPi(t, { route, seed });
		await pi.use(route);
		assert.match((await pi.tryPrompt("Go on.")).errorMessage, /No tool call found/);
		const facts = ["EARLY-1", "LATE-1", "PAST-1", "PAST-4"];
		for (let round = 0; round < 2; round++) {
			await pi.compact();
			facts.push(...(await pi.chat()));
			assertOnCheckpoint(pi.emulator.last(), facts);
		}
	});
}

test("the cut never falls between parallel calls and their results", async (t) => {
	const seed = (manager) => {
		for (const fact of ["PAST-1", "PAST-2", "PAST-3"]) exchange(manager, fact);
		assistant(manager, [call("a|fc_a"), call("b|fc_b")]);
		result(manager, "a|fc_a", "LEFT-1");
		manager.appendCustomMessageEntry("note", `NOTE-1 ${filler(80_000)}`, false);
		result(manager, "b|fc_b", "RIGHT-1");
		exchange(manager, "PAST-4");
	};
	const pi = await startPi(t, { seed });
	await pi.compact();
	assertKnowsOnce(await pi.prompt(), ["PAST-1", "LEFT-1", "NOTE-1", "RIGHT-1", "PAST-4"]);
});

test("history from another provider is compacted as a turn would send it, with its ids cleaned", async (t) => {
	const long = "x".repeat(40);
	const seed = (manager) => {
		const foreign = { api: "openai-responses", provider: "github-copilot", model: "other" };
		exchange(manager, "PAST-1");
		assistant(manager, [call(`call_a|${long}+/=${long}`), call(`call_b|${long}+/=${long}b`)], foreign);
		result(manager, `call_a|${long}+/=${long}`, "LEFT-1");
		result(manager, `call_b|${long}+/=${long}b`, "RIGHT-1");
		assistant(manager, [call("aborted|fc_1")], { ...foreign, stopReason: "aborted" });
		assistant(manager, [call("unanswered|ctc_1")], foreign);
		for (const fact of ["PAST-2", "PAST-3", "PAST-4", "PAST-5"]) exchange(manager, fact);
	};
	const pi = await startPi(t, { seed });
	const turn = await pi.prompt();
	await pi.restart();
	await pi.compact();
	const history = pi.emulator.last("native").body.input.filter((item) => item.call_id || item.role === "user");
	assert.equal(history.filter((item) => item.call_id).length, 6);
	assert.deepEqual(
		history,
		turn.body.input.filter((item) => item.call_id || item.role === "user").slice(0, history.length),
	);
	assertOnCheckpoint(await pi.prompt(), ["PAST-1", "LEFT-1", "RIGHT-1", "PAST-5"]);
});

for (const route of ["codex", "gateway"]) {
	test(`on ${route} 50 compactions with pasted text, images and new files level off`, async (t) => {
		const pi = await startPi(t, { route, pi: { images: { autoResize: false } } });
		const rounds = [];
		for (let round = 0; round < 50; round++) {
			await pi.prompt(`Pasted: ${filler(12_000)}`, { images: [image(round < 5 ? 2 ** 20 : 1000)] });
			const calls = Array.from({ length: 8 }, (_, file) => ({
				name: "read",
				arguments: { path: `dir/${round + 10}-${file}.txt` },
			}));
			await pi.prompt(`calls: ${JSON.stringify(calls)}`);
			await pi.prompt(filler(6000));
			const entry = await pi.compact();
			assert.match(pi.emulator.last("native").raw, IMAGE_BYTES);
			assert.doesNotMatch(JSON.stringify(entry), IMAGE_BYTES);
			const next = await pi.prompt();
			const bytes = JSON.stringify({ ...entry, details: { ...entry.details, checkpoint: 0 } }).length;
			rounds.push({
				tokens: inputTokens(next),
				bytes,
				all: JSON.stringify(entry).length,
			});
		}

		assert.ok(pi.compactions.every((entry) => entry.details.checkpoint));
		for (const { tokens, bytes, all } of rounds.slice(20)) {
			assert.ok(tokens < 14_000, `${tokens} tokens`);
			assert.ok(bytes < rounds[20].bytes * 1.05 && all < 50_000, `${bytes} of ${all} bytes`);
		}
		assert.equal(pi.compactions.at(-1).details.readFiles.length, 100);
	});
}

test("retained user text is the newest that fits the budget, and only what the user typed", async (t) => {
	const pi = await startPi(t, { settings: { replacementTokenBudget: 1300 } });
	await pi.chat(7);
	await pi.session.sendCustomMessage({ customType: "note", content: "NOTE-1", display: false });
	await pi.chat(3);
	await pi.compact();
	const { retained, verbatim } = factsOf(await pi.prompt());
	assert.deepEqual(
		[retained, verbatim],
		[
			["FACT-7", "FACT-8"],
			["FACT-9", "FACT-10"],
		],
	);
});

for (const route of ["openai", "anthropic", "completions"]) {
	test(`on ${route} a paste of 80k tokens just after a compaction on 128k reaches the model whole`, async (t) => {
		await besidePi(t, { route, window: 128_000, pi: PI_DEFAULTS }, async (pi) => {
			await pi.work(23, 20_000);
			assert.equal(pi.compactions.length, 1);
			assert.ok(factsOf(await pi.prompt(`${filler(320_000)} PASTED-1`)).verbatim.includes("PASTED-1"));
		});
	});

	test(`on ${route} a prompt that overflows the window and fits by itself is not summarised`, async (t) => {
		const pi = await startPi(t, { route, window: 128_000, pi: PI_DEFAULTS });
		await pi.work(12, 20_000);
		assert.ok(factsOf(await pi.prompt(`${filler(320_000)} PASTED-1`)).verbatim.includes("PASTED-1"));
		assert.equal(pi.compactions[0].details.reason, "overflow");
	});
}

test("screenshots that meet a limit on bytes while a result is ready stop no run, and retire nothing", async (t) => {
	const settings = { compaction: { keepRecentTokens: 3000 }, images: { autoResize: false } };
	const options = { route: "anthropicLogin", pi: settings, emulator: { maxBodyBytes: 2_000_000 } };
	const { pi } = await besidePi(t, options, async (pi) => {
		await pi.workUpToThreshold();
		if (!pi.options.alone) await until(() => pi.statuses.at(-1) === "compaction ready");
		await pi.prompt("Look.", { images: Array.from({ length: 4 }, () => image(400_000)) });
	});
	assert.equal(pi.compactions.at(-1).details.reason, "overflow");
	assert.doesNotMatch(pi.file, /compaction:retired/);
});

test("a prompt in dense text that only seems to fit is summarised, and the turn finishes", async (t) => {
	const pi = await startPi(t, { window: 128_000, pi: PI_DEFAULTS });
	await pi.work(16, 20_000);
	assertOnSummary(await pi.prompt(`PASTED-1 ${chinese(240_000)}`), ["TASK-1", "PASTED-1"]);
});
