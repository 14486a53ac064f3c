import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";

const SSE = { "content-type": "text/event-stream" };
const isDone = (event) => event.type === "response.output_item.done";
const rewriteEvents = (change) => ({ rewrite: ({ events }) => ({ events: change(events) }) });
const rewriteText = (from, to) => ({ rewrite: (reply) => JSON.parse(JSON.stringify(reply).replaceAll(from, to)) });
const error = (status, message, code = null) => ({ status, body: { error: { message, code } } });

/** Compacts once under a fault of the native call. */
async function compactUnder(t, fault, { times, ...options } = {}) {
	const pi = await startPi(t, options);
	const facts = await pi.chat();
	pi.emulator.fail("native", fault, times);
	const entry = await pi.compact();
	return { pi, facts, entry, attempts: pi.emulator.all("native").length };
}

describe("a reply that holds a checkpoint is accepted", () => {
	const shapes = {
		"only in output_item.done": rewriteEvents((events) => [
			...events.slice(0, -1),
			{ type: "response.completed", response: { output: [] } },
		]),
		"only in response.completed": rewriteEvents((events) => events.filter((event) => !isDone(event))),
		"under its older name": rewriteText('"type":"compaction"', '"type":"compaction_summary"'),
		"as JSON although a stream was asked for": { rewrite: ({ events }) => ({ json: events.at(-1).response }) },
		"slowly, between keep-alives": {
			respond(response, finish) {
				response.writeHead(200, SSE);
				const timer = setInterval(() => response.write(": keep-alive\r\n\r\n"), 10);
				setTimeout(() => clearInterval(timer) ?? finish(), 300);
			},
		},
	};
	for (const [shape, fault] of Object.entries(shapes)) {
		test(shape, async (t) => {
			const { pi, facts } = await compactUnder(t, fault);
			const next = await pi.prompt();
			assertOnCheckpoint(next, facts);
			assert.equal(next.body.input.filter((item) => item.type === "compaction").length, 1);
			assertNotices(pi);
		});
	}
});

describe("a reply that holds none falls back at once", () => {
	const flood = (response) => {
		response.writeHead(200, SSE);
		const chunk = `: ${"x".repeat(2 ** 20)}\n`;
		let left = 200;
		const pump = () => (left-- > 0 ? response.write(chunk, (failed) => failed || pump()) : response.end());
		pump();
	};
	const cases = [
		["an ordinary answer", { answer: { text: "Hello." } }, /no compaction item/],
		[
			"a tool call",
			{ answer: { calls: [{ name: "work", arguments: { step: 1, of: 1, size: 1 } }] } },
			/no compaction item/,
		],
		["nothing", { answer: {} }, /no compaction item/],
		[
			"an item without content",
			rewriteText(/"encrypted_content":"[^"]*"/g, '"encrypted_content":""'),
			/no compaction item/,
		],
		["an incomplete response", rewriteText(/completed/g, "incomplete"), /the response is incomplete/],
		["an unknown parameter", error(400, "Unknown parameter: 'x'.", "unknown_parameter"), /HTTP 400: Unknown parameter/],
		["an error in the stream", { ...error(400, "Not today.", "nope"), inStream: true }, /nope: Not today/],
		[
			"an HTML page",
			{ status: 403, body: `<!DOCTYPE html><html>${"<p>Blocked</p>".repeat(999)}` },
			/HTTP 403: \(an HTML page\)\.$/,
		],
		[
			"an HTML page with HTTP 200",
			{ respond: (response) => response.writeHead(200, { "content-type": "text/html" }).end("<html>") },
			/not JSON/,
		],
		[
			"a redirect",
			{ respond: (response) => response.writeHead(307, { location: "/elsewhere/v1/responses" }).end() },
			/HTTP 307/,
		],
		["a long Retry-After", { status: 429, headers: { "retry-after": "3600" } }, /HTTP 429/],
		["an endless reply", { respond: flood }, /larger than 64 MiB/],
		[
			"a huge checkpoint",
			rewriteText('"encrypted_content":"', `"encrypted_content":"${"A".repeat(17 * 2 ** 20)}`),
			/larger than 16 MiB/,
		],
	];
	for (const [name, fault, reason] of cases) {
		test(name, async (t) => {
			const { pi, facts, entry, attempts } = await compactUnder(t, fault);
			assert.equal(attempts, 1);
			assert.equal(entry.details.checkpoint, undefined);
			assertOnSummary(await pi.prompt(), facts);
			assert.equal(pi.emulator.all("summary", "transcript").length, 1);
			assert.ok(!pi.branch.some((item) => item.message?.role === "toolResult"));
			assertNotices(pi, reason);
			if (name === "an endless reply") await until(() => pi.emulator.last("native").abandoned);
		});
	}
});

describe("a transient error is retried up to maxRetries", () => {
	const cases = {
		"HTTP 408": { status: 408 },
		"HTTP 429": { status: 429 },
		"HTTP 503": { status: 503 },
		"a stream that ends early": rewriteEvents((events) => events.slice(0, -1)),
		"a connection cut before the headers": { respond: (response) => response.destroy() },
		"a connection cut in the body": {
			respond: (response) => response.writeHead(200, SSE).write(":\n\n", () => response.destroy()),
		},
		"a server error in the stream": { ...error(500, "Oops.", "server_error"), inStream: true },
	};
	for (const [name, fault] of Object.entries(cases)) {
		test(name, async (t) => {
			const { pi, facts, attempts } = await compactUnder(t, fault, { times: 1, settings: { maxRetries: 1 } });
			assert.equal(attempts, 2);
			assertOnCheckpoint(await pi.prompt(), facts);

			facts.push(...(await pi.chat()));
			pi.emulator.fail("native", fault);
			await pi.compact();
			assert.equal(pi.emulator.all("native").length, 4);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /without a checkpoint/);
		});
	}

	test("no sooner than Retry-After, with the attempt and the reason in the status line", async (t) => {
		const { pi } = await compactUnder(t, { status: 429, headers: { "retry-after": "2" } }, { times: 1 });
		const [first, second] = pi.emulator.all("native");
		assert.ok(second.receivedAt - first.receivedAt >= 1990);
		assert.match(pi.statuses.join("\n"), /compacting \d+s, attempt 2 \(HTTP 429/);
	});
});

describe("one deadline covers every way of waiting", () => {
	const cases = {
		"no reply at all": { respond() {} },
		"headers, then silence": { respond: (response) => response.writeHead(200, SSE).write(":\n\n") },
		"an error whose body never ends": { respond: (response) => response.writeHead(500).write("{") },
		"a pause between retries": { status: 503, headers: { "retry-after": "50" } },
	};
	for (const [name, fault] of Object.entries(cases)) {
		test(name, async (t) => {
			const { pi, facts, attempts } = await compactUnder(t, fault, { settings: { requestTimeoutMs: 1500 } });
			assert.equal(attempts, 1);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /no answer within requestTimeoutMs/);
			if (fault.respond) await until(() => pi.emulator.last("native").abandoned);
		});
	}
});

async function compactRepeatedly(pi, times) {
	for (let round = 0; round < times; round++) {
		await pi.chat(4);
		await pi.compact();
	}
}

test("three failures in a row rest the route until /reload, with one reminder", async (t) => {
	const pi = await startPi(t, { route: "azure" });
	pi.emulator.fail("native", { status: 404, body: { detail: "Not Found" } });
	await compactRepeatedly(pi, 5);
	assert.equal(pi.emulator.all("native").length, 3);
	assertNotices(
		pi,
		/HTTP 404/,
		/failed 3 times in a row on azure\/gpt-6.2-sol, and is paused until restart or \/reload/,
	);

	await pi.runtime.newSession();
	await pi.use("azure");
	await compactRepeatedly(pi, 1);
	assert.equal(pi.emulator.all("native").length, 3);

	pi.emulator.recover();
	await pi.session.reload();
	await compactRepeatedly(pi, 1);
	assert.ok(pi.compactions.at(-1).details.checkpoint);
});

for (const status of [401, 408, 429]) {
	test(`HTTP ${status} does not count towards a rest`, async (t) => {
		const pi = await startPi(t, { settings: { maxRetries: 0 } });
		pi.emulator.fail("native", { status }, 4);
		await compactRepeatedly(pi, 5);
		assert.ok(pi.compactions.at(-1).details.checkpoint);
	});
}

test("a backend that refuses the fields that only serve the cache is asked again without them", async (t) => {
	const fault = error(400, "Unknown parameter: 'tools'.", "unknown_parameter");
	const { pi, facts } = await compactUnder(t, fault, { route: "azure", times: 1 });
	assert.deepEqual(Object.keys(pi.emulator.last("native").body), ["model", "input"]);
	assertOnCheckpoint(await pi.prompt(), facts);
});

test("a provider's text is shortened, stripped of control characters, and cleared of what it quotes back", async (t) => {
	const addHeader = (api) =>
		api.on("before_provider_headers", ({ headers }) => void Object.assign(headers, { "x-team": "team-s3cret" }));
	const message = `\u001b[2J\u001b]0;title\u0007Bad\u202e key sk-alice-s3cret for team-s3cret\r\n${"very ".repeat(9999)}`;
	const { pi } = await compactUnder(t, error(400, message), { before: [addHeader] });
	assert.ok(pi.notices[0].length < 400);
	assert.doesNotMatch(pi.notices[0], /[\p{Cc}\u202e]/u);
	assertNotices(pi, /HTTP 400: Bad +key \[hidden\] for \[hidden\] very/);
	assert.doesNotMatch(pi.file, /s3cret/);
});

test("a failed attempt that was billed is in the entry's usage", async (t) => {
	const { pi, entry } = await compactUnder(t, { answer: { text: "Hello." } });
	const { input, cacheRead, cacheWrite, output } = pi.emulator.last("native").usage;
	assert.equal(entry.details.nativeUsage.totalTokens, input + cacheRead + cacheWrite + output);
	assert.equal(
		entry.usage.totalTokens,
		entry.details.nativeUsage.totalTokens + entry.details.portableUsage.totalTokens,
	);
});

test("an abort closes both requests, saves nothing and starts no fallback", async (t) => {
	const pi = await startPi(t);
	const facts = await pi.chat();
	const before = pi.file;
	pi.emulator.hold("native", "summary");
	const compacting = pi.compact();
	await until(() => pi.emulator.all("native", "summary").length === 2);
	pi.session.abortCompaction();

	await assert.rejects(compacting, /cancelled/);
	await until(() => pi.emulator.all("native", "summary").every((exchange) => exchange.abandoned));
	assert.equal(pi.file, before);
	assert.equal(pi.emulator.exchanges.length, facts.length + 2);
	assertNotices(pi);
});
