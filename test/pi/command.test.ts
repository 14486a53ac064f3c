import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertNotices, assertOnCheckpoint, assertOnSummary, inputTokens } from "../support/expect.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { dollarsIn, ledgerOf, numberOf, numbersIn, rowOf } from "../support/reports.ts";
import { backgroundFinished, backgroundStarted, providerError } from "../support/requests.ts";
import { ROUTES } from "../support/routes.ts";

describe("status", () => {
	test("follows a conversation, and foretells the size at which it is compacted", async (t) => {
		const pi = await startPi(t);
		const first = await pi.command();
		assert.match(first, /^provider-compaction: Working\.\n +Model has +the whole conversation/);
		assert.match(rowOf(first, "Method"), /^the provider's checkpoint/);

		await pi.work(30, 6000);
		const [limit] = numbersIn(first, "Compacts");
		const [{ tokensBefore }] = pi.compactions;
		assert.ok(Math.abs(tokensBefore / limit - 1) < 0.15, `${tokensBefore}, not ${limit}`);
		const later = await pi.command("status");
		assert.match(rowOf(later, "Model has"), /^a checkpoint and the recent messages/);
		assert.match(rowOf(later, "So far"), /^1 compaction, \$/);
	});

	for (const route of ["completions", "google", "other"]) {
		test(`reads as healthy on ${route}, which has no checkpoints`, async (t) => {
			const { pi } = await startCompacted(t, { route });
			const report = await pi.command();
			assert.match(report, /^provider-compaction: Working\.\n +Model has +a summary and the recent messages/);
			assert.doesNotMatch(report, /because|checkpoint|native|fail/);
		});
	}

	test("shows a failure in the background, also once all is well again", async (t) => {
		const pi = await startPi(t, { route: "completions" });
		for (const kind of ["summary", "transcript"]) pi.emulator.fail(kind, providerError(400, "Not today."));
		await pi.approachThreshold();
		await backgroundFinished(pi);
		assert.match(await pi.command(), /The last summary failed.*Last error +just now: .*Not today/s);
		pi.emulator.recover();
		await pi.compact();
		assert.match(await pi.command(), /Working\..*Last error +just now: .*Not today/s);
	});

	test("and ledger leave the point at which the conversation resumes", async (t) => {
		const pi = await startPi(t);
		pi.emulator.hold("native");
		await pi.approachThreshold();
		await backgroundStarted(pi);
		const leafId = pi.branch.at(-1).id;
		// This cancels a request, which is owed a note.
		await pi.session.navigateTree(pi.branch.find(({ message }) => message?.role === "assistant").id);
		for (const command of ["status", "ledger"]) await pi.command(command);
		await pi.restart();
		assert.ok(pi.branch.some(({ id }) => id === leafId));
	});
});

describe("ledger", () => {
	test("shows the model, and sizes that match what the provider counted", async (t) => {
		const pi = await startPi(t, {
			window: 500_000,
			emulator: { sizes: { checkpoint: 3000 } },
			settings: { maxRetries: 4 },
		});
		assert.match(await pi.command("ledger"), /Next request +the whole conversation/);
		await pi.work(20, 40_000);
		const facts = await pi.chat(2);
		await pi.compact();
		const report = await pi.command("ledger");

		assert.match(report, /Model +openai\/gpt-6.2-sol \(openai-responses\)\n +Endpoint +127.0.0.1:\d+\n/);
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
			await pi.command("ledger"),
			/summary, because this provider has no native compaction\n.*summary, because .* another provider/s,
		);

		await pi.use("openai");
		await pi.chat();
		pi.emulator.fail("native", { status: 404 });
		await pi.compact();
		assert.match(
			await pi.command("ledger"),
			/Next request +the text summary.*\n +Compacted by +a text summary alone: HTTP 404/,
		);
		assert.equal(pi.statuses.at(-1), "history: summary");
	});

	test("shows a prepared result, and its cost once it goes unused", async (t) => {
		const pi = await startPi(t);
		await pi.approachThreshold();
		await backgroundFinished(pi);
		assert.match(await pi.command("ledger"), /Prepared +ready.*\n +Unused work +none/s);
		const cost = dollarsIn(await pi.command("ledger"), "Prepared");
		await pi.use("other");
		assert.ok(cost[0] > 0);
		assert.deepEqual(dollarsIn(await pi.command("ledger"), "Unused work"), cost);
	});
});

describe("on a route without a checkpoint", () => {
	const cases = [
		["the cache", "google", (pi) => pi.chat(12), /from the cache/, "summary"],
		["a cheaper transcript", "completions", (pi) => pi.work(3, 40_000), /because that is cheaper/, "transcript"],
		["no turn", "google", (pi) => pi.chat(12).then(() => pi.restart()), /no recent request/, "transcript"],
		["no cache", "google", (pi) => pi.chat(6), /has not reported a cache hit/, "transcript"],
	];
	for (const [name, route, play, expected, kind] of cases) {
		test(`ledger foretells what the summary reads, with ${name}`, async (t) => {
			const pi = await startPi(t, { route, emulator: { reportsUsage: name !== "no cache" } });
			await play(pi);
			assert.match(rowOf(await pi.command("ledger"), "If made now"), expected);
			await pi.compact();
			assert.equal(pi.emulator.all("summary", "transcript")[0].kind, kind);
		});
	}

	test("status and check say why nothing is prepared", async (t) => {
		const pi = await startPi(t, { route: "local" });
		for (const command of ["status", "check"]) {
			assert.match(rowOf(await pi.command(command), "Prepared"), /not in advance, because a local server/);
		}
	});
});

describe("ledger and check say of compactionModel", () => {
	const LUNA = "gpt-6-luna";
	const cases = [
		["codex", LUNA, 60_000, /writes the summary and makes the checkpoint$/],
		["openai", LUNA, 60_000, /writes the summary, but cannot make a checkpoint for the model in use/],
		["codex", "gpt-9", 60_000, /is not known/],
		["codex", `openai/${LUNA}`, 60_000, /is on another provider/],
		["codex", LUNA, 2000, /too small a window for this history/],
		["codex", LUNA, 20_000, /too small a window for the history at the next compaction/],
	];
	for (const [route, compactionModel, contextWindow, expected] of cases) {
		test(expected.source, async (t) => {
			const prepare = (home) =>
				home.edit("models.json", ({ providers }) => {
					providers[ROUTES[route].provider].modelOverrides[LUNA] = { contextWindow };
				});
			const pi = await startPi(t, { route, prepare, settings: { compactionModel } });
			await pi.chat();
			for (const command of ["ledger", "check"])
				assert.match(rowOf(await pi.command(command), "Other model"), expected);
		});
	}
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

test("retire on an earlier point of the conversation outlasts a restart", async (t) => {
	const { pi, facts } = await startCompacted(t, {});
	await pi.chat(1);
	await pi.session.navigateTree(pi.compactions[0].id);
	await pi.command("retire");
	await pi.restart();
	assertOnSummary(await pi.prompt(), facts);
});

test("arguments are completed, help lists them all, and an unknown one gets the usage", async (t) => {
	const pi = await startPi(t);
	const names = ["status", "ledger", "check", "search", "show", "settings", "retire", "help"];
	const { getArgumentCompletions } = pi.session.extensionRunner.getCommand("provider-compaction");
	const complete = async (prefix) => (await getArgumentCompletions(prefix))?.map((item) => item.value);
	assert.deepEqual([await complete(""), await complete("ch"), await complete("x")], [names, ["check"], undefined]);
	assert.deepEqual((await pi.command("help")).match(/(?<=^ {2})\w+/gm), names);
	assert.match(
		await pi.command("constructor"),
		/Usage: \/provider-compaction \[status \| ledger \| check \| search WORDS/,
	);
});
