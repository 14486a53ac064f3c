import assert from "node:assert/strict";
import { Socket } from "node:net";
import { describe, test } from "node:test";
import { isContextOverflow } from "@earendil-works/pi-ai";
import { factsIn } from "../emulator/model.ts";
import { assertOnSummary, cachedShare } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { ROUTES, SUMMARY_ROUTES } from "../support/routes.ts";
import { filler } from "../support/work-tool.ts";

/** Fails the test if it opens a connection to anything but the emulator. The attempt is stopped before it leaves. */
function confineToLoopback(t) {
	const hosts = new Set();
	const { connect } = Socket.prototype;
	t.mock.method(Socket.prototype, "connect", function (...args) {
		const { host } = args.flat()[0];
		hosts.add(host);
		assert.equal(host, "127.0.0.1");
		return connect.apply(this, args);
	});
	t.after(() => assert.deepEqual([...hosts], ["127.0.0.1"]));
}

for (const route of [...SUMMARY_ROUTES, "cerebras", "alternating", "local", "meta", "sglang"]) {
	describe(`Pi alone on ${route}`, () => {
		test("runs a tool loop on a warm cache, is billed what the emulator counted, and compacts", async (t) => {
			confineToLoopback(t);
			const pi = await startPi(t, { route, alone: true });
			const last = await pi.work(16, 3000);
			assert.equal(last.model, ROUTES[route].model);
			assert.equal(factsIn(last.lines.filter((line) => line.role === "tool")).length, 16);
			assert.ok(cachedShare(last) > 0.9, `cached ${cachedShare(last)}`);
			const { input, output, cacheRead, cacheWrite } = pi.branch.at(-1).message.usage;
			assert.deepEqual({ input, output, cacheRead, cacheWrite }, last.usage);

			await pi.compact();
			assert.equal(pi.emulator.last("transcript").usage.cacheRead, 0);
			assertOnSummary(await pi.prompt(), ["TASK-1"]);
			assert.deepEqual(pi.emulator.rejected(), []);
		});

		test("recognises an overflow, and retries after a rate limit", async (t) => {
			confineToLoopback(t);
			const pi = await startPi(t, {
				route,
				alone: true,
				pi: { compaction: { enabled: false }, retry: { baseDelayMs: 1, maxRetries: 1 } },
			});
			pi.emulator.concurrency = 0;
			await pi.tryPrompt("Hello.");
			assert.ok(pi.emulator.rejected().length > 1);

			pi.emulator.concurrency = 1;
			pi.emulator.windowOf = () => 3000;
			const reply = await pi.tryPrompt(filler(20_000));
			assert.ok(isContextOverflow(reply), reply.errorMessage);
		});
	});
}
