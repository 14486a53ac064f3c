import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { besidePi, startPi } from "../support/pi.ts";
import { backgroundStarted } from "../support/requests.ts";

/** Each tool result is about 2,000 tokens, so Pi keeps about five. */
const KEEP = { compaction: { keepRecentTokens: 12_000 } };
const LAST_PROMPT = "Rename the helper, please.";

async function compactAndCount(pi) {
	await pi.compact();
	const { lines } = await pi.prompt();
	return {
		results: lines.filter(({ role }) => role === "tool").length,
		hasLastPrompt: lines.some(({ role, text }) => role === "user" && text === LAST_PROMPT),
	};
}

function assertKeepsAsMuch(ours, alone) {
	assert.ok(alone.results >= 5 && alone.hasLastPrompt);
	assert.ok(ours.results >= 0.8 * alone.results, `${ours.results} results stay, where Pi keeps ${alone.results}`);
	assert.ok(ours.results <= 2 * alone.results, `${ours.results} results stay, where Pi keeps ${alone.results}`);
	assert.ok(ours.hasLastPrompt, "the last prompt stays in its place");
}

for (const route of ["codex", "anthropic", "completions"]) {
	describe(`on ${route} about as much stays verbatim as with Pi alone`, () => {
		const cases = {
			"after a restart and one prompt": { act: (pi) => pi.restart() },
			"after a switch of model and one prompt": { options: { route: "gateway" }, act: (pi) => pi.use(route) },
			"where no usage is reported": { options: { emulator: { reportsUsage: false } } },
		};
		for (const [name, { options, act }] of Object.entries(cases)) {
			test(name, async (t) => {
				const { ours, alone, pi } = await besidePi(t, { route, pi: KEEP, ...options }, async (pi) => {
					await pi.work(9, 8000);
					await act?.(pi);
					await pi.prompt(LAST_PROMPT);
					return compactAndCount(pi);
				});
				assertKeepsAsMuch(ours, alone);
				assert.ok(pi.compactions[0].fromHook);
			});
		}

		test("on /compact just after the background work began", async (t) => {
			const pi = await startPi(t, { route, pi: KEEP });
			await pi.work(16, 8000);
			while (!pi.statuses.includes("preparing compaction") && pi.compactions.length === 0) await pi.work(1, 8000);
			await backgroundStarted(pi);
			await pi.prompt(LAST_PROMPT);
			const leaf = pi.branch.at(-1).id;
			const ours = await compactAndCount(pi);

			await pi.restart({ alone: true });
			await pi.session.navigateTree(leaf);
			assertKeepsAsMuch(ours, await compactAndCount(pi));
		});
	});
}

for (const route of ["openai", "anthropic", "completions"]) {
	test(`on ${route} a resumed conversation that crosses the threshold at once keeps as much as Pi`, async (t) => {
		const { ours, alone } = await besidePi(t, { route, pi: KEEP }, async (pi) => {
			await pi.work(22, 8000);
			await pi.restart();
			await pi.crossThreshold();
			assert.equal(pi.compactions.length, 1);
			return (await pi.prompt()).lines.filter(({ role }) => role === "tool").length;
		});
		assert.ok(alone >= 3 && ours >= 0.8 * alone, `${ours} results stay, where Pi keeps ${alone}`);
	});
}
