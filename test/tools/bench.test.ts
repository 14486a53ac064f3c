import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { promisify } from "node:util";
import { zstdCompress } from "node:zlib";
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { compareAccounts } from "../../bench/agreement-report.ts";
import { setupOf } from "../../bench/arms.ts";
import { SIZES } from "../../bench/assumptions.ts";
import { BadInput } from "../../bench/bad-input.ts";
import { onVirtualClock } from "../../bench/clock.ts";
import { growthOf, sum } from "../../bench/conversation.ts";
import { readOptions } from "../../bench/options.ts";
import { readPaces } from "../../bench/paces.ts";
import { replay } from "../../bench/replay.ts";
import { readSession } from "../../bench/session-file.ts";
import { simulate } from "../../bench/simulation/simulate.ts";
import { evenLoop } from "../../bench/workloads.ts";
import { inputTokens } from "../../src/tokens.ts";
import { CHECKOUT } from "../support/cli.ts";
import { call } from "../support/history.ts";

function assertNear(actual, expected, share, name) {
	assert.ok(Math.abs(actual - expected) <= expected * share, `${name} is ${actual}, not about ${expected}`);
}

const folder = mkdtempSync(join(tmpdir(), "pi-bench-"));
after(() => rmSync(folder, { recursive: true }));

function write(name, text) {
	writeFileSync(join(folder, name), text);
	return join(folder, name);
}

function bench(...args) {
	return promisify(execFile)(process.execPath, ["--import", "tsx", "bench/run.ts", ...args], { cwd: CHECKOUT });
}

function assertBadInput(read, cases) {
	for (const [path, message] of cases) {
		assert.throws(
			() => read(path),
			(error) => error instanceof BadInput && message.test(error.message) && !error.message.includes("PRIVATE"),
			path,
		);
	}
}

describe("--paces", () => {
	let count = 0;
	const paces = (...lists) => write(`${count++}.json`, JSON.stringify(lists.map((replies) => ({ replies }))));
	const FIRST = [30_000, 0, 100, 1];

	test("counts a reply's output once, as part of what the next request adds", () => {
		assert.deepEqual(readPaces(paces([FIRST, [2100, 10, 550, 0], [300, 600, 55, 1]])), [
			[
				{ prompt: 28_600, results: [], output: 100, idleMs: 0, turnMs: 1000 },
				{ prompt: 0, results: [2000], output: 300, idleMs: 3073, turnMs: 6927 },
				{ prompt: 0, results: [], output: 55, idleMs: 596_280, turnMs: 3720 },
			],
		]);
	});

	test("prints the tables for a file, even one in which nothing compacts", async () => {
		const { stdout } = await bench("--paces", paces([FIRST], [FIRST, [90_000, 200, 100, 0], [500, 9, 100, 1]]));
		assert.match(stdout, /totals over 2 conversations/);
		assert.match(stdout, /\| Claude, 200k +\| 0 +(\| - +){5}\| 1\.000 +\| 1\.000 /);
		assert.match(stdout, /\| Claude, 128k +\| 1 +\|/);
		assert.doesNotMatch(stdout, /NaN|undefined|real Pi/);
	});

	test("says what is wrong with a file, and where", () => {
		assertBadInput(readPaces, [
			[join(folder, "missing.json"), /Cannot read .*missing\.json \(ENOENT\)/],
			[write("text.json", "PRIVATE"), /is not JSON/],
			[write("object.json", "{}"), /must hold a list/],
			[paces(), /must hold a list/],
			[write("null.json", "[null]"), /conversation 1: "replies" must be a list/],
			[paces([FIRST], []), /conversation 2: "replies" must be a list/],
			[paces([FIRST, [1, 2, 3]]), /conversation 1, reply 2: expected \[tokens added/],
			[paces([[1, -2, 3, 0]]), /reply 1: expected/],
			[paces([["PRIVATE", 2, 3, 0]]), /reply 1: expected/],
			[paces([[1, 2, 3, 2]]), /reply 1: expected/],
			[paces([[1e12, 2, 3, 1]]), /no window holds/],
		]);
	});
});

describe("the simulation", () => {
	const MINUTE_MS = 60_000;
	const prompt = (idleMs) => ({ prompt: 100, results: [], output: 100, idleMs, turnMs: 4000 });

	async function assertAgrees(conversation, row) {
		const real = await replay(conversation, setupOf(row));
		const simulated = simulate(conversation, setupOf(row));
		const figures = JSON.stringify({ real, simulated });
		assert.deepEqual(compareAccounts(real, simulated), { bill: true, wait: true, compactions: true }, figures);
		return real;
	}

	test("agrees with Pi alone", async () => {
		const real = await assertAgrees(evenLoop(30, 4000), { route: "completions", window: 128_000, alone: true });
		assert.equal(real.compactions, 1);
	});

	test("agrees with the real Pi where the user has to wait", async () => {
		const real = await assertAgrees(evenLoop(15, 9000), { route: "codex", window: 128_000 });
		assert.ok(real.waitMs > 10_000 && real.checkpoints === 1);
	});

	test("agrees with the real Pi over a short break, Pi's cache refreshes and a long break", async () => {
		const [below, above] = [evenLoop(12, 9000), evenLoop(6, 9000).slice(1)];
		const breaks = [prompt(7 * MINUTE_MS), prompt(60 * MINUTE_MS)];
		const conversation = [...below, prompt(12 * MINUTE_MS), ...above, ...breaks, ...above];
		const real = await assertAgrees(conversation, { route: "anthropic", settings: { compactWhenIdle: "120k" } });
		assert.deepEqual([real.afterBreaks, real.waitMs], [1, 0]);
	});

	test("bills our summary at the size that is asked for, and the files that are read again in every arm", () => {
		const row = { route: "completions", window: 200_000 };
		for (const [alone, summaryTokens] of [
			[true, SIZES.piSummary + SIZES.splitTurn],
			[false, 6000],
		]) {
			const setup = setupOf({ ...row, alone });
			const billAt = (cost) => {
				const model = {
					...setup.model,
					cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...cost },
				};
				return simulate(evenLoop(130), { ...setup, model });
			};
			assertNear(billAt({ output: 1e6 }).compactingCost, summaryTokens, 0.01, "the summary");
			const { bill, compactingCost } = billAt({ input: 1e6 });
			const sentAfresh = bill - compactingCost - sum(evenLoop(130), growthOf) - SIZES.systemPrompt;
			assertNear(sentAfresh, 20_000 + summaryTokens + SIZES.readAgain, 0.12, "what is sent afresh afterwards");
		}
	});
});

test("the virtual clock jumps to a timer, and stands still for files, imports, compression and sockets", async (t) => {
	const server = createServer((request, response) => request.pipe(response)).listen(0, "127.0.0.1");
	t.after(() => server.close());
	await once(server, "listening");
	const elapsed = await onVirtualClock(async () => {
		const start = Date.now();
		const hour = new Promise((resolve) => setTimeout(resolve, 3_600_000));
		await readFile(import.meta.filename);
		await import("../../bench/hard-report.ts");
		const body = await promisify(zstdCompress)(randomBytes(4e6));
		await (await fetch(`http://127.0.0.1:${server.address().port}`, { method: "POST", body })).arrayBuffer();
		const working = Date.now() - start;
		await hour;
		return [working, Date.now() - start];
	});
	assert.deepEqual(elapsed, [0, 3_600_000]);
});

describe("--session", () => {
	const jsonLines = (entries) => entries.map((entry) => JSON.stringify(entry)).join("\n");
	const HEADER = { type: "session", version: 3, id: "PRIVATE", cwd: "/PRIVATE", timestamp: new Date(0) };
	const text = (tokens) => [{ type: "text", text: "".padEnd(tokens * 4, "PRIVATE ") }];
	const said = (second, message) => ({ type: "message", timestamp: new Date(second * 1000), message });
	const user = (second, tokens) => said(second, { role: "user", content: text(tokens) });
	const result = (second, tokens) => said(second, { role: "toolResult", toolName: "PRIVATE", content: text(tokens) });
	function reply([from, to], input, output, fields = {}) {
		const content = [...text(output), call("PRIVATE", "PRIVATE", { path: "PRIVATE" })];
		const usage = { input, output, cacheRead: 0, cacheWrite: 0 };
		return said(to, {
			...fauxAssistantMessage(content, { timestamp: from * 1000 }),
			model: "PRIVATE",
			usage,
			...fields,
		});
	}
	const entries = [
		user(0, 50),
		reply([1, 5], 3000, 100),
		result(6, 10_000),
		result(7, 30_000),
		reply([7, 15], 63_100, 200),
		{ type: "compaction", summary: "PRIVATE", firstKeptEntryId: "4", timestamp: new Date(60_000) },
		user(100, 30),
		reply([100, 101], 0, 0, { stopReason: "error", errorMessage: "PRIVATE" }),
		reply([102, 112], 4000, 300),
		result(113, 60_000),
		reply([114, 120], 64_300, 400),
	].map((entry, index) => ({ ...entry, id: String(index), parentId: index > 0 ? String(index - 1) : null }));
	const content = jsonLines([HEADER, ...entries]);
	const file = write("session.jsonl", content);

	test("takes sizes from the provider's counts and times from the entries, and leaves the file as it is", () => {
		assert.deepEqual(readSession(file), [
			{ prompt: 50, results: [], output: 100, idleMs: 1000, turnMs: 4000 },
			{ prompt: 0, results: [15_001, 44_999], output: 200, idleMs: 2000, turnMs: 8000 },
			{ prompt: 30, results: [], output: 300, idleMs: 42_000, turnMs: 10_000 },
			{ prompt: 0, results: [60_000], output: 400, idleMs: 2000, turnMs: 6000 },
		]);
		assert.equal(readFileSync(file, "utf8"), content);
	});

	test("reads a file of Pi's first format, and one whose last line was cut off", () => {
		const unlinked = entries.map(({ id, parentId, ...entry }) => entry);
		assert.deepEqual(
			readSession(write("old.jsonl", jsonLines([{ ...HEADER, version: 1 }, ...unlinked]))),
			readSession(file),
		);
		assert.deepEqual(readSession(write("cut.jsonl", content.slice(0, -20))), readSession(file).slice(0, -1));
	});

	test("sends the file's sizes at its times, and none of its text", async () => {
		const requests = [];
		const keep = ({ kind, raw, usage, receivedAt }) => requests.push({ kind, raw, usage, receivedAt });
		const account = await replay(readSession(file), setupOf({ route: "openai", window: 128_000 }), keep);

		assert.equal(account.compactions, 1);
		for (const { raw } of requests) assert.ok(raw.length > 1000 && !raw.includes("PRIVATE"));
		const [first, second] = requests;
		assertNear(inputTokens(second.usage) - inputTokens(first.usage), 60_100, 0.001, "growth");
		assert.equal(second.receivedAt - first.receivedAt, 6000);
	});

	test("prints each arm's bill and wait", async () => {
		const { stdout } = await bench("--session", file, "--route", "codex", "--compact-at", "100k");
		assert.match(stdout, /4 replies that add 121k tokens/);
		assert.match(
			stdout,
			/\| Codex, 500k +\| (\$0\.\d\d), none +\| \1, none +\| \$0\.\d\d, none +\| \$0\.\d\d, \d+ s +\| \1, none/,
		);
	});

	test("says what is wrong with a file", () => {
		const circle = [HEADER, { ...entries[0], parentId: "1" }, entries[1]];
		const cases = [
			[join(folder, "missing.jsonl"), /Cannot read .*missing\.jsonl \(ENOENT\)/],
			[folder, /EISDIR/],
			[write("empty.jsonl", ""), /is not a Pi session file/],
			[write("notes.txt", "PRIVATE\nnull\n[1]"), /is not a Pi session file/],
			[write("unanswered.jsonl", jsonLines([HEADER, entries[0]])), /has no finished reply/],
			[write("circle.jsonl", jsonLines(circle)), /comes before its parent/],
			[write("odd.jsonl", jsonLines([HEADER, { ...entries[0], message: null }])), /is damaged/],
		];
		assertBadInput(readSession, cases);
	});
});

test("the benchmark says what is wrong with its arguments", () => {
	const cases = {
		"--paces": /argument missing/,
		"--session x --paces y": /runs alone, without "--paces"/,
		paec: /no part "paec". Choose from pace/,
		"--sesion x": /Unknown option/,
		"--route codex": /--route needs --session/,
		"--session x pace": /runs alone/,
		"--session x --route glm": /no route "glm"/,
		"--session x --compact-at 60%": /60000 tokens or more/,
	};
	for (const [line, message] of Object.entries(cases)) {
		assert.throws(() => readOptions(line.split(" "), ["pace"]), message);
	}
});
