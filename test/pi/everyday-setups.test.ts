import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { createAgentSession, DefaultResourceLoader, SessionManager } from "@earendil-works/pi-coding-agent";
import { assertOnCheckpoint } from "../support/expect.ts";
import providerCompaction from "../support/extension.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";
import { filler } from "../support/work-tool.ts";

describe("beside an extension that changes a line of the system prompt", () => {
	const remote = (api) =>
		api.on("before_agent_start", ({ systemPrompt }, { cwd }) => ({
			systemPrompt: systemPrompt.replace(cwd, "/srv/app"),
		}));

	for (const [name, interrupt] of Object.entries({
		"a restart": (pi) => pi.restart(),
		"a look at another model": (pi) => pi.use("other").then(() => pi.use("openai")),
	})) {
		test(`a finished result outlasts ${name}`, async (t) => {
			const pi = await startPi(t, { before: [remote] });
			await pi.workUpToThreshold();
			await until(() => pi.statuses.at(-1) === "compaction ready");
			await interrupt(pi);
			await pi.prompt(filler(20_000));
			assert.ok(pi.compactions[0].details.checkpoint);
			assert.equal(pi.emulator.all("native").length, 1);
		});
	}

	test("a request that is rebuilt has the changed prompt", async (t) => {
		const pi = await startPi(t, { before: [remote] });
		await pi.chat();
		await pi.restart();
		await pi.prompt();
		assert.ok((await pi.compact()).details.checkpoint);
		const { raw } = pi.emulator.last("native");
		assert.ok(raw.includes("/srv/app") && !raw.includes(pi.home.cwd));
	});
});

test("on Copilot the record does not make a turn of a tool loop count as a prompt", async (t) => {
	const pi = await startPi(t, { route: "copilot" });
	await pi.work(36, 12_000);
	assert.ok(pi.compactions.length >= 2);
	assert.equal(pi.emulator.exchanges.filter(({ headers }) => headers["x-initiator"] === "user").length, 1);
});

test("replaying reads a key that comes from a command once a turn", async (t) => {
	const prepare = (home) =>
		home.edit("models.json", ({ providers }) =>
			Object.assign(providers.openai, { headers: { "x-team": `!printf . >> ${join(home.root, "runs")}; echo blue` } }),
		);
	const { pi } = await startCompacted(t, { prepare });
	const runsInOneTurn = async () => {
		const runs = () => readFileSync(join(pi.home.root, "runs")).length;
		const before = runs();
		await pi.prompt();
		return runs() - before;
	};
	const ours = await runsInOneTurn();
	await pi.restart({ alone: true });
	assert.equal(ours, (await runsInOneTurn()) + 1);
});

test("a path that another extension hides stays out of the file lists, so the checkpoint is still used", async (t) => {
	const redactor = (api) =>
		api.on("context", ({ messages }) => ({ messages: JSON.parse(JSON.stringify(messages).replaceAll("acme", "x")) }));
	const pi = await startPi(t, { before: [redactor] });
	pi.emulator.fail("turn", { answer: { calls: [{ name: "read", arguments: { path: "acme/plan.txt" } }] } }, 1);
	await pi.prompt();
	const facts = await pi.chat();
	assert.doesNotMatch((await pi.compact()).summary, /acme/);
	assertOnCheckpoint(await pi.prompt(), facts);
});

test("an SDK host that never binds extensions gets the user's settings", async (t) => {
	const pi = await startPi(t, { alone: true, env: { PI_PROVIDER_COMPACTION_ENABLED: "0" } });
	const { cwd, agentDir } = pi.home;
	const resourceLoader = new DefaultResourceLoader({ cwd, agentDir, extensionFactories: [providerCompaction] });
	await resourceLoader.reload();
	const sessionManager = SessionManager.inMemory(cwd);
	const { session } = await createAgentSession({ cwd, agentDir, resourceLoader, sessionManager });
	t.after(() => session.dispose());
	for (let turn = 0; turn < 6; turn++) await session.prompt(filler(2400));
	await session.compact();
	assert.ok(!sessionManager.getLeafEntry().fromHook);
	assert.ok(!session.getActiveToolNames().includes("recall_history"));
});
