import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertNotices, assertOnCheckpoint, assertOnSummary, inputTokens } from "./support/expect.ts";
import { startPi } from "./support/pi.ts";
import { NATIVE_ROUTES } from "./support/routes.ts";
import { until } from "./support/until.ts";

const numbersIn = (report, label) =>
	new RegExp(`${label} .*`)
		.exec(report)[0]
		.replaceAll(",", "")
		.match(/[\d.]+/g)
		.map(Number);

describe("status", () => {
	test("shows the route, and sizes that match what the provider counted", async (t) => {
		const pi = await startPi(t, {
			window: 272_000,
			emulator: { sizes: { checkpoint: 3000 } },
			settings: { maxRetries: 4 },
		});
		assert.match(await pi.command(), /Next request +the whole conversation/);
		await pi.work(20, 40_000);
		const facts = await pi.chat(2);
		const { usage } = await pi.compact();
		const report = await pi.command("status");

		assert.match(report, /Route +openai\/gpt-6.2-sol \(openai-responses\)\n +Endpoint +127.0.0.1:\d+\n/);
		assert.match(report, /Protocol +remote-v2 \(the best match/);
		assert.match(report, /Next request +the checkpoint/);
		assert.match(report, /from .*pi-provider-compaction.json\n +maxRetries = 4\n/);
		assert.deepEqual(numbersIn(report, "Cost"), [Number(usage.cost.total.toFixed(4)), 100]);
		const [before, after] = numbersIn(report, "Size");
		const next = await pi.prompt();
		assertOnCheckpoint(next, facts);
		const counted = inputTokens(next);
		assert.ok(before > 200_000 && Math.abs(after / counted - 1) < 0.1, `${before} and ${after}, not ${counted}`);
	});

	test("says why the summary is sent, after a switch and after a fallback", async (t) => {
		const pi = await startPi(t);
		await pi.chat();
		await pi.compact();
		await pi.use("other");
		assert.match(await pi.command(), /none, because no adapter claims.*\n.*summary, because .* another provider/);

		await pi.use("openai");
		await pi.chat();
		pi.emulator.fail("native", { status: 404 });
		await pi.compact();
		assert.match(
			await pi.command(),
			/Next request +the text summary.*\n +Compacted by +a text summary alone: HTTP 404/,
		);
		assert.equal(pi.statuses.at(-1), "history: summary");
	});

	test("shows a prepared result, and its cost once it goes unused", async (t) => {
		const pi = await startPi(t);
		await pi.work(15, 12_000);
		await until(() => pi.statuses.length >= 2);
		assert.match(await pi.command(), /Prepared +the next compaction is ready\n +Unused work +\$0.0000/);
		await pi.restart();
		assert.ok(numbersIn(await pi.command(), "Unused work")[0] > 0);
	});
});

describe("check", () => {
	for (const route of NATIVE_ROUTES) {
		test(`passes on ${route}, apart from the conversation, and its cost is recorded`, async (t) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat(2);
			const report = await pi.command("check");

			assert.deepEqual(report.match(/\w+(?= +passed)/g), ["Connect", "Compact", "Replay", "Recall"]);
			assert.doesNotMatch(report, /s3cret|FACT-|CHECK-|127\.0\.0\.1/);
			assert.doesNotMatch(pi.emulator.last("native").raw + pi.emulator.last().raw, /FACT-/);
			const cost = pi.branch.reduce(
				(sum, entry) => sum + (entry.kind === "compaction_check" ? entry.usage.cost.total : 0),
				0,
			);
			assert.ok(cost > 0 && report.endsWith(`$${cost.toFixed(4)}`));
			const next = await pi.prompt("recall");
			assert.equal(pi.session.getLastAssistantText(), `I recall: ${facts.join(" ")}`, next.raw);
		});
	}

	const rejectedKey = { status: 401, body: { error: { message: "Incorrect API key: sk-gateway-s3cret" } } };
	const failures = [
		["native", { status: 404 }, /Compact +failed: HTTP 404.*\n +To fix it +set another "protocol"/],
		["native", rejectedKey, /Compact +failed: HTTP 401: Incorrect API key: \[hidden\]\n +To fix it +run \/login/],
		["native", { respond() {} }, /failed: no answer within.*\n.*raise "requestTimeoutMs"/],
		["turn", { status: 400 }, /Compact +passed \(\$.*\n +Replay +failed: .*Emulated failure/],
		["turn", { answer: { text: "No idea." } }, /Recall +failed: the model did not recall/],
	];
	for (const [kind, fault, expected] of failures) {
		test(`reports ${expected.source.slice(0, 40)}`, async (t) => {
			const pi = await startPi(t, { route: "gateway", settings: { requestTimeoutMs: 1500 } });
			pi.emulator.fail(kind, fault);
			assert.match(await pi.command("check"), expected);
		});
	}

	test("is cancelled when the session ends", async (t) => {
		const pi = await startPi(t);
		pi.emulator.hold("native");
		const checking = pi.command("check");
		await until(() => pi.emulator.all("native").length === 1);
		await pi.runtime.newSession();
		assert.equal(await checking, undefined);
		await until(() => pi.emulator.last("native").abandoned);
	});

	test("names the opt-in under Sign in with ChatGPT, and sends nothing", async (t) => {
		const pi = await startPi(t, { route: "chatgpt", settings: { providers: {} } });
		assert.match(await pi.command("check"), /Protocol +failed: .*"context-management"/);
		assert.deepEqual(pi.emulator.exchanges, []);
	});
});

test("retire moves this branch to its summary for good, and leaves other branches alone", async (t) => {
	const pi = await startPi(t);
	assert.match(await pi.command("retire"), /no checkpoint in use/);
	const facts = await pi.chat();
	const { id } = await pi.compact();
	assert.match(await pi.command("retire"), /is retired/);
	await pi.restart();
	assertOnSummary(await pi.prompt(), facts);
	await pi.session.navigateTree(id);
	assertOnCheckpoint(await pi.prompt(), facts);
	assertNotices(pi);
});

test("arguments are completed, and an unknown one gets the usage", async (t) => {
	const pi = await startPi(t);
	const { getArgumentCompletions } = pi.session.extensionRunner.getCommand("provider-compaction");
	const complete = async (prefix) => (await getArgumentCompletions(prefix))?.map((item) => item.value);
	assert.deepEqual(
		[await complete(""), await complete("ch"), await complete("x")],
		[["status", "check", "retire"], ["check"], undefined],
	);
	assert.match(await pi.command("constructor"), /Usage: \/provider-compaction \[status \| check \| retire\]/);
});
