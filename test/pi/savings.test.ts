import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { getModel } from "@earendil-works/pi-ai/compat";
import { priced } from "../../src/usage.ts";
import { assertNotices } from "../support/expect.ts";
import { assistant, user } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { dollarsIn, numbersIn, rowOf } from "../support/reports.ts";
import { ROUTES } from "../support/routes.ts";

const PI_DEFAULTS = { compaction: { keepRecentTokens: 20_000, reserveTokens: 16_384 } };

/** Turns that grow evenly to a size and then stay there, each reading all of the one before from the cache. */
function day(route, size, turnsAtSize = 0) {
	const model = getModel(ROUTES[route].provider, ROUTES[route].model);
	const seed = (manager) => {
		user(manager, "Work all day.");
		for (let turn = 0; turn < 50 + turnsAtSize; turn++) {
			const usage = priced(model, { cacheRead: (size * Math.min(turn, 50)) / 50, input: turn < 50 ? size / 50 : 0 });
			assistant(manager, "Done.", { usage, api: model.api, provider: model.provider, model: model.id });
		}
	};
	return { route, window: 1_000_000, pi: PI_DEFAULTS, seed };
}

describe("the estimate is what compactAt really saves, give or take 3% of the bill", () => {
	const cases = {
		"with a checkpoint and a price step": { route: "openai", window: 500_000, checkpoint: 14_000 },
		"where Pi would have compacted too": { route: "openai", window: 330_000, checkpoint: 14_000 },
		"on Claude, where the cache is written at a price": { route: "anthropic", window: 1_000_000, checkpoint: 1200 },
		"with a summary alone": { route: "completions", window: 1_000_000 },
	};
	for (const [name, { checkpoint, ...options }] of Object.entries(cases)) {
		test(name, async (t) => {
			async function play(settings) {
				const emulator = { forgetBodies: true, sizes: { summary: 1200, checkpoint } };
				const pi = await startPi(t, { ...options, pi: PI_DEFAULTS, emulator, settings });
				for (let prompt = 0; prompt < 4; prompt++) await pi.work(14, 30_000);
				const report = await pi.command();
				// A result that is still waiting belongs to turns that have not come yet.
				return { report, bill: pi.session.getSessionStats().cost - (dollarsIn(report, "Prepared")[0] ?? 0) };
			}
			const { report, bill } = await play({ compactAt: false });
			const saved = bill - (await play({ compactAt: 200_000 })).bill;
			const [estimate] = dollarsIn(report, "Could save");
			t.diagnostic(`estimated $${estimate}, saved $${saved.toFixed(2)} of $${bill.toFixed(2)}`);
			assert.ok(Math.abs(estimate - saved) < bill * 0.03, `${saved} was saved of ${bill}\n${report}`);
		});
	}
});

describe("status", () => {
	test("prices what was sent again, from the cache or not", async (t) => {
		const model = getModel("anthropic", ROUTES.anthropic.model);
		const seed = (manager) => {
			user(manager, "Work.");
			for (const tokens of [{ input: 1e5 }, { cacheRead: 1e5, input: 5e4 }, { input: 2e5 }]) {
				assistant(manager, "Done.", { usage: priced(model, tokens), provider: "anthropic", model: model.id });
			}
		};
		const pi = await startPi(t, { route: "anthropic", window: 1_000_000, seed });
		const { input, cacheRead } = model.cost;
		const expected = [0.1 * cacheRead + 0.15 * input, 0.1 * cacheRead + 0.35 * input];
		assert.deepEqual(
			dollarsIn(await pi.command(), "Re-reading"),
			expected.map((dollars) => Number(dollars.toFixed(2))),
		);
	});

	test("promises nothing where compacting would not yet have paid for itself", async (t) => {
		const pi = await startPi(t, day("openai", 205_000));
		assert.match(rowOf(await pi.command(), "Could save"), /^nothing so far/);
	});

	test("counts tokens on a subscription", async (t) => {
		const report = await (await startPi(t, day("codex", 400_000))).command();
		assert.deepEqual(numbersIn(report, "Re-reading"), [9.8e6, 10.2e6]);
		assert.match(rowOf(report, "Could save"), /^about [\d.]+M tokens \(\d+%\)/);
	});

	for (const [name, options] of Object.entries({
		"Pi compacts sooner": { window: 200_000 },
		"compactAt is in force": { settings: { compactAt: 300_000 } },
		"the extension is disabled": { settings: { enabled: false } },
	})) {
		test(`gives no estimate where ${name}`, async (t) => {
			const report = await (await startPi(t, { ...day("anthropic", 400_000), ...options })).command();
			assert.deepEqual([dollarsIn(report, "Re-reading").length, rowOf(report, "Could save")], [2, undefined]);
		});
	}
});

describe("the notice", () => {
	const costly = day("anthropic", 450_000, 100);

	test("comes once, also after a restart, a reload and a move to another branch", async (t) => {
		const pi = await startPi(t, costly);
		const before = pi.branch.at(-1).id;
		await pi.prompt();
		assertNotices(
			pi,
			/"compactAt": 200000 would have saved about \$\d+\.\d\d \(\d\d%\).*\/provider-compaction settings/,
		);
		await pi.prompt();
		await pi.restart();
		await pi.prompt();
		await pi.session.reload();
		await pi.session.navigateTree(before);
		await pi.prompt();
		assertNotices(pi);
	});

	test("comes when a price step is crossed, whatever the saving", async (t) => {
		const pi = await startPi(t, day("openai", 275_000));
		await pi.prompt();
		assertNotices(pi, /passed 272,000 tokens, above which the model's list prices rise/);
	});

	test("names no dollars on a subscription", async (t) => {
		const pi = await startPi(t, { ...costly, route: "anthropicLogin" });
		await pi.prompt();
		assertNotices(pi, /^[^$]*would have saved about [\d.]+M tokens[^$]*$/);
	});

	const silent = {
		"below $5": day("anthropic", 450_000, 20),
		"below 30%": {
			...costly,
			seed: (manager) => [day("anthropic", 190_000, 1500).seed(manager), costly.seed(manager)],
		},
		"just below a price step": day("openai", 270_000),
		"with compactAt off": { ...costly, settings: { compactAt: false } },
		"with compactAt set for this provider": { ...costly, settings: { providers: { anthropic: { compactAt: "90%" } } } },
		"when disabled": { ...costly, settings: { enabled: false } },
		"when switched off in the environment": { ...costly, env: { PI_PROVIDER_COMPACTION_ENABLED: "0" } },
		"without automatic compaction": { ...costly, pi: { compaction: { enabled: false } } },
	};
	for (const [name, options] of Object.entries(silent)) {
		test(`does not come ${name}`, async (t) => {
			const pi = await startPi(t, options);
			await pi.prompt();
			assertNotices(pi);
			assert.doesNotMatch(pi.file, /:savings"/);
		});
	}
});
