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
import { sum } from "../../bench/accounts.ts";
import { onVirtualClock } from "../../bench/clock.ts";
import { drawDay, growthOf } from "../../bench/day.ts";
import { BadInput, readOptions } from "../../bench/options.ts";
import { replay } from "../../bench/replay.ts";
import { readDay } from "../../bench/session-file.ts";
import { inputTokens } from "../../src/tokens.ts";
import { CHECKOUT } from "../support/cli.ts";
import { call } from "../support/history.ts";

function assertNear(actual, expected, share, name) {
	assert.ok(Math.abs(actual - expected) <= expected * share, `${name} is ${actual}, not about ${expected}`);
}

describe("drawn days", () => {
	const days = Array.from({ length: 100 }, (_, seed) => drawDay(seed));
	const replies = days.flat();
	const shareOf = (items, isCounted) => items.filter(isCounted).length / items.length;

	test("have the measured quantiles", () => {
		const ranks = [0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99];
		const measured = [
			["growth", growthOf, [115, 183, 365, 620, 1090, 2314, 7714]],
			["seconds", (reply) => (reply.idleMs + reply.turnMs) / 1000, [4, 4, 6, 10, 39, 130, 271]],
			["output", (reply) => reply.output, [70, 87, 114, 219, 477, 1120, 2269]],
		];
		for (const [name, sizeOf, quantiles] of measured) {
			const sorted = Float64Array.from(replies, sizeOf).sort();
			for (const [index, rank] of ranks.entries()) {
				assertNear(sorted[Math.floor(rank * sorted.length)], quantiles[index], 0.1, `${name} at ${rank}`);
			}
		}
	});

	test("have the measured mean, bursts and prompts", () => {
		const isBurst = (reply) => growthOf(reply) > 5000;
		const afterBursts = replies.slice(1).filter((_, index) => isBurst(replies[index]));
		assertNear(sum(replies, growthOf) / replies.length, 662, 0.05, "mean growth");
		assertNear(shareOf(replies, isBurst), 0.016, 0.15, "the share of bursts");
		assertNear(shareOf(afterBursts, isBurst), 0.23, 0.2, "the share of bursts after a burst");
		assertNear(replies.filter((reply) => reply.prompt > 0).length / days.length, 73, 0.05, "prompts a day");
		assert.ok(days.every((day) => day.length >= 440 && day.length <= 500));
	});

	test("depend on the seed alone", () => {
		assert.deepEqual(drawDay(1), days[1]);
		assert.notDeepEqual(days[2].slice(0, 5), days[1].slice(0, 5));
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
	const folder = mkdtempSync(join(tmpdir(), "pi-bench-"));
	after(() => rmSync(folder, { recursive: true }));
	const jsonLines = (entries) => entries.map((entry) => JSON.stringify(entry)).join("\n");
	function write(name, text) {
		writeFileSync(join(folder, name), text);
		return join(folder, name);
	}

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
	const file = write("day.jsonl", content);

	test("takes sizes from the provider's counts and times from the entries, and leaves the file as it is", () => {
		assert.deepEqual(readDay(file), [
			{ prompt: 50, results: [], output: 100, idleMs: 1000, turnMs: 4000 },
			{ prompt: 0, results: [15_001, 44_999], output: 200, idleMs: 2000, turnMs: 8000 },
			{ prompt: 30, results: [], output: 300, idleMs: 42_000, turnMs: 10_000 },
			{ prompt: 0, results: [60_000], output: 400, idleMs: 2000, turnMs: 6000 },
		]);
		assert.equal(readFileSync(file, "utf8"), content);
	});

	test("reads a file of Pi's first format, and one whose last line was cut off", () => {
		const unlinked = entries.map(({ id, parentId, ...entry }) => entry);
		assert.deepEqual(readDay(write("old.jsonl", jsonLines([{ ...HEADER, version: 1 }, ...unlinked]))), readDay(file));
		assert.deepEqual(readDay(write("cut.jsonl", content.slice(0, -20))), readDay(file).slice(0, -1));
	});

	test("sends the file's sizes at its times, and none of its text", async () => {
		const requests = [];
		const keep = ({ kind, raw, usage, receivedAt }) => requests.push({ kind, raw, usage, receivedAt });
		const account = await replay(readDay(file), { route: "openai", window: 128_000, seed: 1 }, keep);

		assert.equal(account.compactions, 1);
		for (const { raw } of requests) assert.ok(raw.length > 1000 && !raw.includes("PRIVATE"));
		const [first, second] = requests;
		assertNear(inputTokens(second.usage) - inputTokens(first.usage), 60_100, 0.001, "growth");
		assert.equal(second.receivedAt - first.receivedAt, 6000);
	});

	test("prints each arm's bill and wait", async () => {
		const args = ["--import", "tsx", "bench/run.ts", "--session", file, "--route", "codex", "--compact-at", "100k"];
		const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: CHECKOUT });
		assert.match(stdout, /4 replies that add 121k tokens/);
		assert.match(stdout, /\| Codex, 500k \| (\$0\.\d\d), none \| \1, none \| \$0\.\d\d, none \| \$0\.\d\d, \d+ s \|/);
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
		for (const [path, message] of cases) {
			assert.throws(
				() => readDay(path),
				(error) => error instanceof BadInput && message.test(error.message) && !error.message.includes("PRIVATE"),
				path,
			);
		}
	});
});

test("the benchmark says what is wrong with its arguments", () => {
	const cases = {
		"--seeds 9-3": /--seeds takes/,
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
