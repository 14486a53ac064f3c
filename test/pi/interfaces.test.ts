import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { EXTENSION, lacksTmux, RpcPi, runPi, startHome, TerminalPi, WORK_TOOL } from "../support/cli.ts";
import { assertOnCheckpoint, assertOnSummary, factsOf } from "../support/expect.ts";
import { MAIN_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";

const ARGS = [...WORK_TOOL, ...EXTENSION];
const LOOP = "Do TASK-1. [step 0 of 20 size 12000]";
const FACTS = ["TASK-1", "PAGE-1of20", "PAGE-20of20"];
const halves = (emulator) => emulator.all("native", "summary");

describe("print mode", () => {
	for (const route of MAIN_ROUTES) {
		test(`on ${route} compacts, replays after a restart, and heals, with notices on standard error`, async (t) => {
			const { home, emulator } = await startHome(t, { route });
			assert.deepEqual({ ...(await runPi(home, [...ARGS, "-p", LOOP])) }, { stdout: "Done. an\n", stderr: "" });
			await runPi(home, [...ARGS, "-c", "-p", "Go on."]);
			assertOnCheckpoint(emulator.last(), FACTS);

			emulator.vault.rotate();
			const { stdout, stderr } = await runPi(home, [...ARGS, "-c", "-p", "recall"]);
			assertOnSummary(emulator.last(), FACTS);
			assert.match(stdout, /^I recall: TASK-1/);
			assert.match(stderr, /^provider-compaction: The checkpoint was retired.*\n$/);
			assert.equal(emulator.rejected().length, 1);
		});
	}

	test("exits while a background compaction is still unanswered", async (t) => {
		const { home, emulator } = await startHome(t);
		emulator.hold("native", "summary");
		emulator.fail("turn", {}, 15);
		emulator.fail("turn", { hold: until(() => halves(emulator).length === 2) });
		await runPi(home, [...ARGS, "-p", "[step 0 of 15 size 12000]"]);
		await until(() => halves(emulator).every((exchange) => exchange.abandoned));
	});

	test("prepares nothing after a final answer", async (t) => {
		const { home, emulator } = await startHome(t);
		const prompts = Array.from({ length: 4 }, () => "x".repeat(44_000));
		await runPi(home, [...ARGS, "-p", ...prompts, "/provider-compaction check"]);
		assert.equal(emulator.all("turn").length, 5);
		assert.deepEqual(
			halves(emulator).map(({ raw }) => raw.includes("xxxx")),
			[false, false],
		);
	});

	test("runs status, check and retire", async (t) => {
		const { home } = await startHome(t);
		const commands = ["status", "check", "retire"].map((name) => `/provider-compaction ${name}`);
		const { stderr } = await runPi(home, [...ARGS, "-p", LOOP, ...commands]);
		assert.match(stderr, /Model has +a checkpoint.*Recall +passed.*The checkpoint is retired/s);
	});

	for (const route of MAIN_ROUTES) {
		test(`on ${route} leaves compaction to pi-compactor when its flag is given`, async (t) => {
			const { home, emulator } = await startHome(t, { route });
			const owner = home.write(
				"owner.ts",
				'export default (pi) => pi.registerFlag("compaction-model", { type: "string" });',
			);
			const { stderr } = await runPi(home, [...ARGS, "-e", owner, "--compaction-model", "other/other-1", "-p", LOOP]);
			assert.match(stderr, /^provider-compaction: .*--compaction-model names a compaction model.*\n$/);
			assert.deepEqual(halves(emulator), []);
		});
	}
});

describe("RPC mode", () => {
	async function start(t, options) {
		const { home, emulator, cleanUp } = await startHome(t, options);
		const pi = new RpcPi(home, ARGS);
		cleanUp(async () => assert.equal(await pi.stop(), 0));
		return { pi, emulator };
	}

	test("compacts, shows the status line, runs the commands and heals over a WebSocket", async (t) => {
		const { pi, emulator } = await start(t, { route: "codex" });
		await pi.prompt(LOOP);
		assertOnCheckpoint(emulator.last(), FACTS);
		const statuses = pi.events.filter((event) => event.method === "setStatus").map((event) => event.statusText);
		assert.match(statuses.join(), /preparing compaction.*history: checkpoint/);

		emulator.vault.rotate();
		await pi.prompt("Go on.");
		assertOnSummary(emulator.last(), FACTS);
		assert.equal(emulator.rejected().length, 1);
		for (const name of ["status", "check", "retire"])
			await pi.send("prompt", { message: `/provider-compaction ${name}` });
		assert.match(pi.notices.join(), /was retired.*Model has +a summary.*Recall +passed.*no checkpoint in use/s);
	});

	test("a prompt sent during a compaction arrives once", async (t) => {
		const { pi, emulator } = await start(t, { settings: { prepareAhead: false } });
		const release = emulator.hold("native", "summary");
		const working = pi.prompt(LOOP);
		await until(() => halves(emulator).length === 2);
		assert.ok((await pi.send("prompt", { message: "QUEUED-1", streamingBehavior: "followUp" })).success);
		release();
		await working;
		assertOnCheckpoint(emulator.last(), [...FACTS, "QUEUED-1"]);
	});

	test("an abort closes both requests, saves nothing and starts no fallback", async (t) => {
		const { pi, emulator } = await start(t);
		await pi.prompt("[step 0 of 4 size 12000]");
		emulator.hold("native", "summary");
		const compacting = pi.send("compact");
		await until(() => halves(emulator).length === 2);
		await pi.send("abort");

		assert.ok(!(await compacting).success);
		await until(() => halves(emulator).every((exchange) => exchange.abandoned));
		await pi.prompt("Go on.");
		assert.equal(factsOf(emulator.last()).verbatim.length, 4);
		assert.deepEqual(emulator.all("transcript"), []);
	});
});

describe("the terminal", { skip: lacksTmux() }, () => {
	async function start(t, prompt) {
		const { home, emulator, cleanUp } = await startHome(t);
		const pi = new TerminalPi(home, [...ARGS, prompt], 80);
		cleanUp(() => pi.stop());
		await pi.shows(/Done\./);
		return { pi, emulator };
	}

	test("shows the status line and the commands, and heals", async (t) => {
		const { pi, emulator } = await start(t, LOOP);
		await pi.shows(/history: checkpoint/);
		await pi.submit("/provider-compaction status");
		await pi.shows(/Model has +a checkpoint/);
		await pi.submit("/provider-compaction check");
		await pi.shows(/Recall +passed/);

		emulator.vault.rotate();
		await pi.submit("Now recall it all.");
		await pi.shows(/checkpoint was retired.*I recall: TASK-1.*history: summary/s);
		assert.equal(emulator.rejected().length, 1);
	});

	test("Escape closes both requests, and a prompt typed during the next compaction arrives once", async (t) => {
		const { pi, emulator } = await start(t, "[step 0 of 4 size 12000]");
		const release = emulator.hold("native", "summary");
		await pi.submit("/compact");
		await pi.shows(/compacting \d+s/);
		await until(() => halves(emulator).length === 2);
		pi.press("Escape");
		await until(() => halves(emulator).every((exchange) => exchange.abandoned));
		await pi.shows(/cancelled/);

		await pi.submit("/compact");
		await until(() => halves(emulator).length === 4);
		await pi.submit("Note QUEUED-1 and recall.");
		release();
		await pi.shows(/I recall: .*QUEUED-1/);
		assertOnCheckpoint(emulator.last(), ["PAGE-1of4", "QUEUED-1"]);
		assert.deepEqual(emulator.all("transcript"), []);
	});
});
