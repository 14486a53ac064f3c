import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
	createAgentSession,
	DefaultResourceLoader,
	ExtensionRunner,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { assertNotices, assertOnCheckpoint } from "../support/expect.ts";
import extension from "../support/extension.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { readIn, refusals } from "../support/requests.ts";
import { until } from "../support/until.ts";
import workTool from "../support/work-tool.ts";

const compactionsOf = (session) => session.sessionManager.getBranch().filter(({ type }) => type === "compaction");

async function loaderFor({ home: { cwd, agentDir } }, ...extensions) {
	const loader = new DefaultResourceLoader({ cwd, agentDir, extensionFactories: [workTool, ...extensions] });
	await loader.reload();
	return loader;
}

async function open(t, { home: { cwd, agentDir }, errors }, options) {
	const { session } = await createAgentSession({
		cwd,
		agentDir,
		sessionManager: SessionManager.inMemory(cwd),
		...options,
	});
	await session.bindExtensions({ mode: "rpc", onError: (error) => errors.push(error) });
	t.after(() => session.dispose());
	return session;
}

describe("three sessions that share a resource loader each compact, and nothing of one goes into another", () => {
	for (const disposesOfOne of [false, true]) {
		test(disposesOfOne ? "after a fourth was disposed of" : "side by side", async (t) => {
			const pi = await startPi(t, { alone: true });
			const resourceLoader = await loaderFor(pi, extension);
			const sessions = [];
			for (let count = 0; count < 3; count++) sessions.push(await open(t, pi, { resourceLoader }));
			if (disposesOfOne) (await open(t, pi, { resourceLoader })).dispose();
			await Promise.all(
				sessions.map((session, index) => session.prompt(`Do TASK-${index}. [step 0 of 22 size 12000]`)),
			);

			assert.deepEqual(refusals(pi), []);
			for (const [index, session] of sessions.entries()) {
				assert.equal(compactionsOf(session).length, 1);
				const tasks = new Set(JSON.stringify(session.sessionManager.getEntries()).match(/TASK-\d/g));
				assert.deepEqual([...tasks], [`TASK-${index}`]);
			}
		});
	}
});

describe("where two sessions share a settings manager", () => {
	async function start(t, secondExtensions) {
		const pi = await startPi(t, { alone: true });
		const settingsManager = SettingsManager.create(pi.home.cwd, pi.home.agentDir);
		const second = await open(t, pi, { settingsManager, resourceLoader: await loaderFor(pi, ...secondExtensions) });
		const delegating = (api) =>
			api.registerTool({
				name: "delegate",
				label: "delegate",
				description: "Has another session do some work.",
				parameters: Type.Object({}),
				async execute() {
					await until(() => JSON.stringify(first.sessionManager.getEntries()).includes("compaction:prepared"));
					await second.prompt("[step 0 of 4 size 12000]");
					return { content: [{ type: "text", text: "Done." }], details: {} };
				},
			});
		const first = await open(t, pi, { settingsManager, resourceLoader: await loaderFor(pi, delegating, extension) });
		return { pi, first, second };
	}

	test("the timing is Pi's", async (t) => {
		const { first } = await start(t, [extension]);
		await first.prompt("[step 0 of 18 size 12000]");
		assert.ok(compactionsOf(first)[0].tokensBefore > 50_000);
	});

	test("one that a tool starts without this extension is not made to compact", async (t) => {
		const { pi, first, second } = await start(t, []);
		const release = pi.emulator.hold("native", "summary");
		await first.prompt("[step 0 of 14 size 12000]");
		first.subscribe(({ type }) => type === "tool_execution_start" && release());
		await first.prompt('calls: [{"name":"delegate","arguments":{}}]');
		assert.deepEqual([compactionsOf(first).length, compactionsOf(second).length], [1, 0]);
	});
});

test("Pi's settings manager is left as it was, after /reload and after the session", async (t) => {
	const pi = await startPi(t);
	const { settingsManager } = pi.session;
	await pi.session.reload();
	await pi.work(15, 12_000);
	await until(() => pi.compactions.length > 0 || pi.statuses.at(-1) === "compaction ready");
	await pi.prompt();
	assert.ok(pi.compactions[0].tokensBefore < 50_000);
	assert.equal(settingsManager.getSettings().compaction.reserveTokens, 10_000);
	await pi.restart();
	assert.ok(!Object.hasOwn(settingsManager, "getCompactionSettings"));
});

test("of two copies one works, under the usual command, and one notice says why", async (t) => {
	const { pi, facts } = await startCompacted(t, { after: [extension] });
	assertOnCheckpoint(await pi.prompt(), facts);
	assert.equal(pi.emulator.all("native").length, 1);
	assertNotices(pi, /installed twice/);
	assert.match(await pi.command("status"), /checkpoint/);
});

test("another extension's recall_history is left alone, with one notice", async (t) => {
	const theirs = (api) =>
		api.registerTool({
			name: "recall_history",
			label: "theirs",
			description: "Theirs.",
			parameters: Type.Object({}),
			execute: async () => ({ content: [{ type: "text", text: "THEIR-ANSWER" }], details: {} }),
		});
	const pi = await startPi(t, { after: [theirs] });
	assert.ok((await pi.prompt()).tools.includes("recall_history"));
	await pi.chat();
	assert.doesNotMatch((await pi.compact()).summary, /recall_history/);
	assert.match(readIn(await pi.prompt('calls: [{"name":"recall_history","arguments":{}}]')), /THEIR-ANSWER/);
	assertNotices(pi, /has its own recall_history/);
});

test("an argument that a later Pi adds to its payload hooks is passed on", async (t) => {
	const pi = await startPi(t);
	await pi.prompt();
	const hooks = t.mock.method(ExtensionRunner.prototype, "emitBeforeProviderRequest");
	await pi.session.extensionRunner.emitBeforeProviderRequest({ input: [] }, "the model");
	assert.equal(hooks.mock.calls[0].arguments[1], "the model");
});
