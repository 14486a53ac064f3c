import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { EXTENSION, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { passTime } from "../support/clock.ts";
import { assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";
import { AT_40K, isReady } from "../support/timing.ts";
import { until } from "../support/until.ts";

describe("compactWhenIdle", () => {
	/** Pi refreshes a cache ten seconds before it expires, so this one is due a second after each request. */
	const LIFETIME = { promptCache: { short: 11 } };
	const warm = (api) => api.on("cache_warming_decision", () => ({ action: "warm" }));
	const start = (t, route, more) =>
		startPi(t, {
			...AT_40K,
			route,
			models: { [route]: LIFETIME },
			settings: { compactWhenIdle: "40k" },
			before: [warm],
			...more,
		});
	async function takeBreak(t, route, more) {
		const pi = await start(t, route, more);
		await pi.work(30, 6000);
		const warmUps = pi.emulator.all("warm-up").length;
		await isReady(pi);
		assert.equal(pi.emulator.all("warm-up").length, warmUps, "it takes the place of Pi's refresh");
		return pi;
	}

	for (const route of ["anthropicLogin", "openai"]) {
		for (const restarts of [false, true]) {
			test(`on ${route} one call is made over a break, and used when the cache has expired${restarts ? ", after a restart" : ""}`, async (t) => {
				const pi = await takeBreak(t, route);
				assert.deepEqual(pi.compactions, []);
				passTime(t, 1);
				if (restarts) await pi.restart();
				assertOnSummary(await pi.prompt(), ["TASK-1", "PAGE-1of30"]);
				assert.deepEqual(
					sideRequests(pi).map((request) => request.kind),
					["summary"],
				);
				assert.equal(pi.compactions[0].details.reason, "compactWhenIdle");
			});
		}
	}

	test("the cache's lifetime counts from our own request", async (t) => {
		const pi = await takeBreak(t, "openai");
		const { coverage } = pi.branch.findLast(({ customType }) => customType?.endsWith(":prepared")).data;
		assert.ok(coverage.idleAt > pi.emulator.last().receivedAt + 500);
	});

	test("without Pi's warming, a timer does the same", async (t) => {
		await takeBreak(t, "openai", { pi: { ...AT_40K.pi, cacheWarming: "off" } });
	});

	test("a user who is back in time keeps the whole window, however long the tail, and the next break has a new result", async (t) => {
		const pi = await takeBreak(t, "openai");
		await pi.work(10, 6000);
		assert.deepEqual(pi.compactions, []);
		await until(() => sideRequests(pi).length === 2);
	});

	for (const [name, route, more, steps] of [
		["below that size", "openai", {}, 20],
		["where the cache's lifetime is unknown", "completions", { models: {} }, 30],
	]) {
		test(`nothing is made ${name}`, async (t) => {
			const pi = await start(t, route, more);
			await pi.work(steps, 6000);
			await sleep(1500);
			assert.deepEqual(sideRequests(pi), []);
		});
	}

	test("it keeps no print run alive", async (t) => {
		const { home, emulator } = await startHome(t, { ...AT_40K, settings: { compactWhenIdle: "40k" } });
		await runPi(home, [...WORK_TOOL, ...EXTENSION, "-p", "[step 0 of 15 size 12000]"]);
		assert.equal(emulator.exchanges.length, 16);
	});
});
