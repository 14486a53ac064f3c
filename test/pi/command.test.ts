import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assertNotices, assertOnCheckpoint, assertOnSummary, inputTokens } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { dollarsIn, ledgerOf, numberOf, rowOf } from "../support/reports.ts";
import { NATIVE_ROUTES, ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";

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
		await pi.compact();
		const report = await pi.command("status");

		assert.match(report, /Route +openai\/gpt-6.2-sol \(openai-responses\)\n +Endpoint +127.0.0.1:\d+\n/);
		assert.match(report, /Protocol +remote-v2 \(the best match/);
		assert.match(report, /Next request +the checkpoint/);
		assert.match(report, /from .*pi-provider-compaction.json\n +maxRetries = 4\n/);
		assert.match(rowOf(report, "Compacted by"), /with 100% of input from the cache/);
		const [before, after, , cost] = ledgerOf(report)[0].slice(3).map(numberOf);
		const { nativeUsage, portableUsage } = pi.compactions[0].details;
		assert.equal(cost, Number((nativeUsage.cost.total + portableUsage.cost.total).toFixed(4)));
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
		assert.match(
			await pi.command(),
			/summary, because this route has no native compaction\n.*summary, because .* another provider/,
		);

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
		assert.match(await pi.command(), /Prepared +the next compaction is ready.*\n +Unused work +none/);
		const cost = dollarsIn(await pi.command(), "Prepared");
		await pi.use("other");
		assert.ok(cost[0] > 0);
		assert.deepEqual(dollarsIn(await pi.command(), "Unused work"), cost);
	});
});

describe("on a route without a checkpoint", () => {
	const cases = [
		["the cache", "google", (pi) => pi.chat(12), /from the cache/, "summary"],
		["a cheaper transcript", "completions", (pi) => pi.work(3, 40_000), /because that is cheaper/, "transcript"],
		["no turn", "google", (pi) => pi.chat(12).then(() => pi.restart()), /no recent turn/, "transcript"],
		["no cache", "google", (pi) => pi.chat(6), /the cache is cold or absent/, "transcript"],
	];
	for (const [name, route, play, expected, kind] of cases) {
		test(`status foretells what the summary reads, with ${name}`, async (t) => {
			const pi = await startPi(t, { route, emulator: { reportsUsage: name !== "no cache" } });
			await play(pi);
			assert.match(rowOf(await pi.command(), "Next summary"), expected);
			await pi.compact();
			assert.equal(pi.emulator.all("summary", "transcript")[0].kind, kind);
		});
	}

	for (const [route, expected] of [
		["completions", /from the cache, unless/],
		["cerebras", /Pi's transcript, because the cache is no cheaper/],
	]) {
		test(`check says what a summary reads on ${route}`, async (t) => {
			assert.match(rowOf(await (await startPi(t, { route })).command("check"), "A summary"), expected);
		});
	}

	test("status and check say why nothing is prepared", async (t) => {
		const pi = await startPi(t, { route: "local" });
		for (const command of ["status", "check"]) {
			assert.match(rowOf(await pi.command(command), "Prepared"), /nothing ahead of time, because a local server/);
		}
	});
});

describe("status and check say of compactionModel", () => {
	const LUNA = "gpt-6-luna";
	const cases = [
		["codex", LUNA, 60_000, /writes the summary and makes the checkpoint$/],
		["openai", LUNA, 60_000, /writes the summary, but cannot make this route's checkpoint/],
		["codex", "gpt-9", 60_000, /is not known/],
		["codex", `openai/${LUNA}`, 60_000, /is on another provider/],
		["codex", LUNA, 2000, /too small a window for this history/],
		["codex", LUNA, 20_000, /too small a window for a history at the threshold/],
	];
	for (const [route, compactionModel, contextWindow, expected] of cases) {
		test(expected.source, async (t) => {
			const prepare = (home) =>
				home.edit("models.json", ({ providers }) => {
					providers[ROUTES[route].provider].modelOverrides[LUNA] = { contextWindow };
				});
			const pi = await startPi(t, { route, prepare, settings: { compactionModel } });
			await pi.chat();
			for (const command of ["status", "check"])
				assert.match(rowOf(await pi.command(command), "Other model"), expected);
		});
	}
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
			const billed = (part) =>
				pi.branch.reduce((sum, entry) => sum + (entry.kind === "compaction_check" ? part(entry.usage) : 0), 0);
			const [cost, tokens] = [billed((usage) => usage.cost.total), billed((usage) => usage.totalTokens)];
			const isSubscription = ROUTES[route].credential.type === "oauth";
			assert.ok(cost > 0);
			const shown = rowOf(report, "Cost");
			if (isSubscription) assert.ok(Math.abs(numberOf(shown.replace(" tokens", "")) / tokens - 1) < 0.005, shown);
			else assert.equal(shown, `$${cost.toFixed(4)}`);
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

	test("counts the summary's cost when the checkpoint fails first", async (t) => {
		const pi = await startPi(t, { route: "gateway" });
		pi.emulator.fail("native", { status: 404, body: "no such route" });
		pi.emulator.fail("summary", { hold: until(() => pi.emulator.all("native").length > 0).then(() => sleep(200)) });
		assert.match(await pi.command("check"), /Compact +failed: HTTP 404/);
		assert.ok(pi.branch.some(({ kind, usage }) => kind === "compaction_check" && usage.output > 0));
	});

	test("is cancelled when the session ends", async (t) => {
		const pi = await startPi(t);
		pi.emulator.hold("native");
		const checking = pi.command("check");
		await until(() => pi.emulator.all("native").length === 1);
		await pi.runtime.newSession();
		assert.equal(await checking, undefined);
		await until(() => pi.emulator.last("native").abandoned);
	});

	test("names the opt-in under Sign in with ChatGPT, and checks the summary alone", async (t) => {
		const pi = await startPi(t, { route: "chatgpt", settings: { providers: {} } });
		assert.match(await pi.command("check"), /Protocol +summary, because .*"context-management".*Recall +passed/s);
		assert.deepEqual(
			pi.emulator.exchanges.map(({ kind }) => kind),
			["turn", "summary"],
		);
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
		[["status", "check", "search", "settings", "retire"], ["check"], undefined],
	);
	assert.match(
		await pi.command("constructor"),
		/Usage: \/provider-compaction \[status \| check \| search WORDS \| settings \| retire\]/,
	);
});
