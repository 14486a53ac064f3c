import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { countTokens } from "../emulator/model.ts";
import { assertNotices, assertOnCheckpoint, assertOnSummary, factsOf, inputTokens } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { NATIVE_ROUTES, ROUTES } from "../support/routes.ts";

for (const route of NATIVE_ROUTES) {
	describe(route, () => {
		const hasOwnText = route.startsWith("anthropic");
		// As with Pi alone, a summary before the kept messages costs them their reasoning. So does a new tool on Azure,
		// where Pi cannot declare one inline.
		const assertKeepsReasoning = (pi, request) => {
			const losesIt = route === "gateway" || (route === "azure" && pi.compactions.length === 1);
			assert.equal(request.droppedThinking > 0, losesIt);
		};

		test("/compact saves a checkpoint and a real summary in one entry, with what each cost", async (t) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat();
			const { details, summary, usage, firstKeptEntryId } = await pi.compact();

			assert.equal(details.checkpoint.protocol, ROUTES[route].protocol);
			assert.match(summary, /## Goal\nFACT-1 /);
			assert.equal(pi.session.sessionManager.getEntry(firstKeptEntryId).message.role, "assistant");
			const billed = pi.emulator.all("native", "summary", "transcript");
			assert.deepEqual(billed.map((exchange) => exchange.kind).sort(), hasOwnText ? ["native"] : ["native", "summary"]);
			const tokens = billed.flatMap((exchange) => Object.values(exchange.usage)).reduce((sum, count) => sum + count);
			assert.equal(usage.totalTokens, tokens);
			assert.ok(details.nativeUsage.cost.total > 0);
			assert.equal(usage.cost.total, details.nativeUsage.cost.total + (details.portableUsage?.cost.total ?? 0));

			const next = await pi.prompt();
			assertOnCheckpoint(next, facts);
			assert.ok(factsOf(next).verbatim.includes("FACT-6"));
			assertKeepsReasoning(pi, next);
			assert.doesNotMatch(pi.file, /s3cret|127\.0\.0\.1/);
			assertNotices(pi);
		});

		test("each of three compactions builds on the last and reads the cache, and a restart changes nothing", async (t) => {
			const pi = await startPi(t, { route });
			const facts = [];
			for (let round = 1; round <= 3; round++) {
				facts.push(...(await pi.chat()));
				await pi.compact();
				assert.equal(pi.emulator.last("native").hasCheckpoint, round > 1);
				assertOnCheckpoint(await pi.prompt(), facts);
			}
			for (const half of pi.emulator.all("native", "summary")) {
				const instruction = half.kind === "summary" ? countTokens(half.lines.at(-1).text) : 0;
				assert.ok(half.usage.cacheRead > 0.9 * (inputTokens(half) - instruction), `${half.kind} missed`);
			}

			const live = pi.emulator.last().lines;
			await pi.restart();
			const resumed = await pi.prompt();
			assert.deepEqual(resumed.lines.slice(0, live.length), live);
			assertKeepsReasoning(pi, resumed);
			assertNotices(pi);
		});

		test("a tool loop that crosses the threshold three times keeps its place and every fact", async (t) => {
			const pi = await startPi(t, { route });
			const last = await pi.work(48, 12_000);

			assert.ok(pi.compactions.length >= 3);
			assertOnCheckpoint(last, ["TASK-1", ...Array.from({ length: 48 }, (_, step) => `PAGE-${step + 1}of48`)]);
			assertKeepsReasoning(pi, last);
			assert.match(pi.compactions[2].summary, /TASK-1 PAGE-1of48/);
			assert.equal(pi.branch.filter((entry) => entry.message?.role === "user").length, 1);
			assertNotices(pi);
		});

		test("another provider gets the summary, and switching back restores the checkpoint", async (t) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat();
			await pi.compact();

			await pi.use("other");
			facts.push(...(await pi.chat(2)));
			assertOnSummary(pi.emulator.last(), facts);
			assertNotices(pi, /other\/other-1 gets the text summary.*another provider/);
			assert.equal(pi.statuses.at(-1), "history: summary");

			await pi.use(route);
			assert.equal(pi.statuses.at(-1), "history: checkpoint");
			const back = await pi.prompt();
			assertOnCheckpoint(back, facts);
			assert.deepEqual(factsOf(back).verbatim.slice(-2), facts.slice(-2));
			assertNotices(pi);
		});

		test("a fork or /tree replays what its own branch holds", async (t) => {
			const pi = await startPi(t, { route });
			const early = await pi.chat();
			const beforeCompaction = pi.branch.at(-1).id;
			await pi.compact();
			const late = await pi.chat(2);
			const afterCompaction = pi.branch.at(-1).id;

			await pi.session.navigateTree(beforeCompaction);
			const raw = await pi.prompt();
			assert.ok(!raw.hasCheckpoint);
			assert.deepEqual(factsOf(raw).verbatim, early);

			await pi.session.navigateTree(afterCompaction);
			assertOnCheckpoint(await pi.prompt(), [...early, ...late]);
			await pi.runtime.fork(afterCompaction, { position: "at" });
			assertOnCheckpoint(await pi.prompt(), [...early, ...late]);
			await pi.runtime.fork(beforeCompaction, { position: "at" });
			assert.deepEqual(factsOf(await pi.prompt()).verbatim, early);
		});

		test("with the extension removed, the conversation goes on from the summary", async (t) => {
			const pi = await startPi(t, { route });
			const facts = [];
			for (let round = 1; round <= 3; round++) {
				facts.push(...(await pi.chat()));
				await pi.compact();
			}
			await pi.restart({ alone: true });
			assertOnSummary(await pi.prompt(), facts);
		});

		test("/compact straight after a restart makes a checkpoint, and pays for the cold prefix once", async (t) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat();
			await pi.compact();
			facts.push(...(await pi.chat()));
			await pi.restart();
			await pi.compact();

			assert.ok(pi.emulator.last("native").hasCheckpoint);
			assert.equal(pi.emulator.all("transcript").length, hasOwnText ? 0 : 1);
			const next = await pi.prompt();
			assertOnCheckpoint(next, facts);
			assertKeepsReasoning(pi, next);
			assertNotices(pi);
		});

		test("when the native half fails, the summary is saved and an older checkpoint is not replayed", async (t) => {
			const pi = await startPi(t, { route, settings: { maxRetries: 0 } });
			const facts = await pi.chat();
			await pi.compact();
			facts.push(...(await pi.chat()));
			pi.emulator.fail("native", { status: 500 }, 1);
			const { details } = await pi.compact();

			assert.equal(details.checkpoint, undefined);
			assert.equal(pi.emulator.all("summary", "transcript").length, hasOwnText ? 1 : 2);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /without a checkpoint: HTTP 500: Emulated failure/);

			facts.push(...(await pi.chat()));
			await pi.compact();
			assertOnCheckpoint(await pi.prompt(), facts);
		});

		test("a refused checkpoint costs one failed request, and the same turn finishes on the summary", async (t) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat();
			await pi.compact();
			await pi.prompt();
			const before = pi.emulator.exchanges.length;
			pi.emulator.vault.rotate();

			assertOnSummary(await pi.prompt(), facts);
			await pi.prompt();
			await pi.restart();
			assertOnSummary(await pi.prompt(), facts);
			assert.equal(pi.emulator.exchanges.slice(before).filter((exchange) => exchange.error).length, 1);
			assertNotices(pi, /retired, because the provider refused it/);
		});

		test("/compact instructions steer both halves of that compaction and nothing after it", async (t) => {
			const pi = await startPi(t, { route });
			await pi.chat();
			await pi.work(6, 4000);
			await pi.compact("keep the marker STEER-1");

			const mentions = (exchange) =>
				exchange.lines.filter((line) => line.text.includes("STEER-1")).map((line) => line.role);
			assert.deepEqual(mentions(pi.emulator.last("native")), ["system"]);
			if (!hasOwnText) assert.deepEqual(mentions(pi.emulator.last("summary")), ["user"]);
			// A gateway is sent the summary too, which the instructions were meant to shape.
			assert.deepEqual(mentions(await pi.prompt()), route === "gateway" ? ["user"] : []);
			assert.ok(!pi.branch.some((entry) => entry.type === "message" && JSON.stringify(entry).includes("STEER-1")));
		});

		test("a turn with no checkpoint to replay is byte for byte what Pi alone sends", async (t) => {
			const pi = await startPi(t, { route });
			await pi.chat(2);
			const leaf = pi.branch.at(-1).id;
			const send = async (alone) => {
				await pi.restart({ alone });
				await pi.session.navigateTree(leaf);
				const { raw, path, transport, headers } = await pi.prompt("The same prompt.");
				return { raw, path, transport, headers: { ...headers, "sec-websocket-key": "" } };
			};
			assert.deepEqual(await send(false), await send(true));
			assert.equal(pi.emulator.exchanges.length, 4);
		});
	});
}
