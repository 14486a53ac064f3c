import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertNotices } from "../support/expect.ts";
import { exchange } from "../support/history.ts";
import { startPi } from "../support/pi.ts";

const ADVICE = /has passed 200k tokens.*"compactAt".*"compactWhenIdle".*\/provider-compaction settings/;
const LARGE = { route: "completions", window: 500_000 };
const pass200k = (pi) => pi.work(1, 840_000);

describe("the advice on paying less", () => {
	test("comes when the context passes 200k, and not again, even after a restart", async (t) => {
		const pi = await startPi(t, LARGE);
		await pi.work(1, 760_000);
		assertNotices(pi);
		await pi.work(1, 80_000);
		assertNotices(pi, ADVICE);
		await pi.prompt();
		await pi.restart();
		await pi.prompt();
		assertNotices(pi);
	});

	test("comes sooner where the model's prices rise sooner", async (t) => {
		const prices = { input: 1, output: 4, cacheRead: 0.1, cacheWrite: 0 };
		const cost = { ...prices, tiers: [{ ...prices, input: 2, inputTokensAbove: 64_000 }] };
		const pi = await startPi(t, { ...LARGE, models: { completions: { cost } } });
		await pi.work(1, 220_000);
		assertNotices(pi);
		await pi.work(1, 60_000);
		assertNotices(pi, /has passed 64k tokens, above which this model's prices rise/);
	});

	const withOldNote = (manager) => {
		exchange(manager, "SEED-1");
		manager.appendCustomEntry("pi-provider-compaction:savings", { compactAt: 200_000 });
	};
	const silencers = {
		"compactAt, even if false": { settings: { compactAt: false } },
		"compactWhenIdle, even if false": { settings: { compactWhenIdle: false } },
		"a size for this provider": { settings: { providers: { zai: { compactAt: "400k" } } } },
		"the note of an earlier release": { seed: withOldNote },
		"the extension switched off": { settings: { enabled: false } },
		"Pi's automatic compaction off": { pi: { compaction: { enabled: false } } },
		"a local server, which sends no bill": { route: "local" },
	};
	for (const [name, options] of Object.entries(silencers)) {
		test(`does not come with ${name}`, async (t) => {
			const pi = await startPi(t, { ...LARGE, ...options });
			await pass200k(pi);
			assert.ok(pi.session.getContextUsage().tokens > 200_000);
			assertNotices(pi);
		});
	}
});
