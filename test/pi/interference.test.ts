import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createAgentSession, DefaultResourceLoader, SessionManager } from "@earendil-works/pi-coding-agent";
import { EXTENSION, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { inputTokens } from "../support/expect.ts";
import { assistant, call, user } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";
import { AT_40K, isReady, PI_DEFAULTS, patiently } from "../support/timing.ts";
import { filler } from "../support/work-tool.ts";

const ON_128K = { window: 128_000, pi: PI_DEFAULTS };

async function readyPastCompactAt(t) {
	const pi = await startPi(t, AT_40K);
	const release = pi.emulator.hold("native", "summary");
	await pi.work(15, 12_000);
	release();
	await isReady(pi);
	return pi;
}

test("beside an extension that edits an old result after every turn, a compaction is bought once", async (t) => {
	const pruner = (api) => {
		const ids = [];
		api.on("turn_end", ({ entries, toolResultEntryIds }) => {
			if (ids.push(...toolResultEntryIds) < 8) return undefined;
			const replacement = { content: [{ type: "text", text: filler(8000) }] };
			return { entries: [...entries, { type: "context_edit", targetId: ids.shift(), replacement }] };
		});
	};
	const pi = patiently(await startPi(t, { ...ON_128K, before: [pruner] }));
	await pi.work(56, 16_000);
	assert.equal(pi.compactions.length, 1);
	assert.ok(sideRequests(pi).length <= 2);
});

test("a result that the user waited for is not bought again each time a later extension cancels", async (t) => {
	const objector = (api) => api.on("session_before_compact", () => ({ cancel: true }));
	const pi = await startPi(t, { ...ON_128K, after: [objector], settings: { prepareAhead: false } });
	await pi.work(59, 8000);
	assert.ok(pi.events.length > 4);
	assert.equal(sideRequests(pi).length, 2);
});

test("two calls of compact() at once both end, and save one entry", async (t) => {
	const listener = (api) => api.on("session_before_compact", () => sleep(20));
	const pi = await startPi(t, { before: [listener], after: [listener] });
	await pi.workUpToThreshold();
	await isReady(pi);
	const outcomes = await Promise.allSettled([pi.session.compact(), pi.session.compact()]);
	assert.deepEqual(outcomes.map(({ status }) => status).sort(), ["fulfilled", "rejected"]);
	assert.equal(pi.compactions.length, 1);
});

test("a session without this extension that shares the settings manager is not made to compact", async (t) => {
	const pi = await readyPastCompactAt(t);
	const { cwd, agentDir } = pi.home;
	const { settingsManager, modelRuntime, model } = pi.session;
	const shared = { cwd, agentDir, settingsManager };
	const resourceLoader = new DefaultResourceLoader({ ...shared, noExtensions: true });
	await resourceLoader.reload();
	const sessionManager = SessionManager.inMemory(cwd);
	const { session } = await createAgentSession({ ...shared, modelRuntime, model, resourceLoader, sessionManager });
	t.after(() => session.dispose());
	for (let turn = 0; turn < 8; turn++) await session.prompt(filler(12_000));
	assert.ok(!sessionManager.getBranch().some(({ type }) => type === "compaction"));
});

test("a result is applied before the next prompt although Pi was killed while a tool ran", async (t) => {
	const pi = await readyPastCompactAt(t);
	user(pi.session.sessionManager, "More.");
	assistant(pi.session.sessionManager, [call("call_x|fc_x")], { timestamp: Date.now() });
	await pi.restart();
	assert.ok((await pi.prompt()).hasCheckpoint);
});

test("compactAt applies between the prompts of one print run", async (t) => {
	const { home, emulator } = await startHome(t, AT_40K);
	await runPi(home, [...WORK_TOOL, ...EXTENSION, "-p", ...Array(10).fill(filler(24_000))]);
	assert.ok(inputTokens(emulator.last()) < 40_000);
});

test("a result that has been used costs no further look-up of credentials", async (t) => {
	const prepare = (home) =>
		home.edit("models.json", ({ providers }) =>
			Object.assign(providers.openai, { headers: { "x-team": `!printf . >> ${join(home.root, "runs")}; echo blue` } }),
		);
	const pi = patiently(await startPi(t, { prepare }));
	await pi.work(20, 12_000);
	await pi.prompt();
	const runs = () => readFileSync(join(pi.home.root, "runs")).length;
	const before = runs();
	await pi.prompt();
	assert.equal(runs() - before, 2, "one for the turn, and one to tell who would read the checkpoint");
});
