import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { CHECKOUT, startHome } from "../support/cli.ts";
import { startPi } from "../support/pi.ts";
import { backgroundStarted, sideRequests } from "../support/requests.ts";
import { until } from "../support/until.ts";

// The test runner fails a test in which a rejection or an exception is left unhandled, as it would end a host.
for (const route of ["openai", "codex", "anthropic", "completions"]) {
	describe(`on ${route}, dispose()`, () => {
		async function assertQuiet(pi, release) {
			const file = pi.file;
			await sleep(100);
			const sent = sideRequests(pi).length;
			const open = sideRequests(pi).filter(({ abandoned }) => !abandoned);
			await Promise.race([until(() => open.every(({ abandoned }) => abandoned)), sleep(3000, null, { ref: false })]);
			const isClosed = open.map(({ abandoned }) => abandoned);
			release();
			await sleep(50);
			assert.ok(isClosed.every(Boolean), "every request was closed");
			assert.equal(sideRequests(pi).length, sent, "no request followed");
			assert.equal(pi.file, file);
		}
		async function start(t) {
			const pi = await startPi(t, { route });
			const release = pi.emulator.hold("native", "summary", "transcript");
			await pi.approachThreshold();
			return { pi, release };
		}

		test("straight after the reply that starts the background work leaves nothing running", async (t) => {
			const { pi, release } = await start(t);
			pi.dispose();
			await assertQuiet(pi, release);
		});

		test("closes the requests of the background work", async (t) => {
			const { pi, release } = await start(t);
			await backgroundStarted(pi);
			pi.dispose();
			await assertQuiet(pi, release);
		});

		test("while Pi waits for the background work closes it", async (t) => {
			const { pi, release } = await start(t);
			await backgroundStarted(pi);
			const crossing = pi.crossThreshold();
			await until(() => pi.session.isCompacting);
			pi.dispose();
			await crossing;
			await assertQuiet(pi, release);
		});
	});
}

test("a subagent that is disposed of in the same process leaves its parent's background work alone", async (t) => {
	const child = await startPi(t);
	const releaseChild = child.emulator.hold("native", "summary");
	await child.approachThreshold();
	await backgroundStarted(child);
	const parent = await startPi(t);
	const releaseParent = parent.emulator.hold("native", "summary");
	await parent.approachThreshold();
	await backgroundStarted(parent);

	child.dispose();
	releaseChild();
	await sleep(100);
	releaseParent();
	await parent.crossThreshold();
	assert.ok(parent.compactions[0].details.checkpoint);
	assert.equal(sideRequests(parent).length, 2);
});

const HOST = `
import { once } from "node:events";
import { createAgentSession, DefaultResourceLoader, getAgentDir } from "@earendil-works/pi-coding-agent";
import extension from "./test/support/extension.ts";
import workTool from "./test/support/work-tool.ts";

const [cwd, agentDir] = [process.argv[1], getAgentDir()];
const resourceLoader = new DefaultResourceLoader({ cwd, agentDir, extensionFactories: [workTool, extension] });
await resourceLoader.reload();
const { session } = await createAgentSession({ cwd, resourceLoader });
await session.prompt("[step 0 of 5 size 38000]");
await once(process.stdin.resume(), "end");
session.dispose();
console.log("disposed");
`;

test("a host that never binds extensions exits cleanly after dispose(), with the background work unanswered", async (t) => {
	const { home, emulator } = await startHome(t);
	emulator.hold("native", "summary");
	const args = ["--import", "tsx", "--input-type=module", "--eval", HOST, home.cwd];
	const running = promisify(execFile)(process.execPath, args, { cwd: CHECKOUT, env: home.env, timeout: 30_000 });
	const started = until(() => emulator.all("native", "summary").length === 2);
	await Promise.race([started, running]).finally(() => running.child.stdin.end());
	assert.deepEqual({ ...(await running) }, { stdout: "disposed\n", stderr: "" });
});
