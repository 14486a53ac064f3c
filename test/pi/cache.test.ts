import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { passTime } from "../support/clock.ts";
import { assertNotices, cachedShare } from "../support/expect.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";

const NO_PRICES = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const kindsOf = (pi) => sideRequests(pi).map(({ kind }) => kind);
const freshInput = (pi) => sideRequests(pi).reduce((sum, { usage }) => sum + usage.input + usage.cacheWrite, 0);
const withModel = (changes) => (home) =>
	home.edit("models.json", ({ providers }) => Object.assign(providers.alternating.models[0], changes));

describe("a summary pays for no more fresh input than Pi's does", () => {
	const cases = {
		"on a provider that never reports a hit": { route: "completions", emulator: { caches: false } },
		"in a long loop on a model that drops earlier reasoning": {
			route: "openai",
			model: "gpt-5.5",
			settings: { protocol: "summary" },
		},
		"where the catalogue lists no price for the cache": {
			route: "alternating",
			prepare: withModel({ cost: { ...NO_PRICES, input: 1, output: 1 } }),
		},
	};
	for (const [name, options] of Object.entries(cases)) {
		test(name, async (t) => {
			const { ours, alone, pi } = await besidePi(t, { ...options, window: 120_000 }, async (pi) => {
				await pi.use(options.route, options.model);
				await pi.work(20, 6000);
				await pi.compact();
				return freshInput(pi);
			});
			assert.deepEqual(kindsOf(pi), ["transcript"]);
			assert.ok(ours < alone * 1.5, JSON.stringify({ ours, alone }));
		});
	}
});

test("a request from before a break is not sent again, since the latest one is cached", async (t) => {
	const pi = await startPi(t, { route: "anthropicLogin", pi: { compaction: { keepRecentTokens: 15_000 } } });
	await pi.work(8, 12_000);
	await pi.work(3, 12_000);
	passTime(t, 60);
	await pi.prompt();
	pi.session.settingsManager.applyOverrides({ compaction: { reserveTokens: 30_000 } });
	await pi.prompt();
	assert.equal(pi.compactions.length, 1);
	assert.deepEqual(kindsOf(pi), ["summary"]);
	assert.ok(cachedShare(pi.emulator.last("summary")) > 0.9);
});

test("a summary that misses the cache says so, and the next is made from a transcript, also after a restart", async (t) => {
	const pi = await startPi(t, { route: "completions" });
	await pi.chat(12);
	pi.emulator.cache.clear();
	await pi.compact();
	assertNotices(pi, /missed the prompt cache/);
	await pi.restart();
	await pi.chat(12);
	await pi.compact();
	assert.deepEqual(kindsOf(pi), ["summary", "transcript"]);
});
