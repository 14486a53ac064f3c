import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { inputTokens } from "../support/expect.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { assertRecalls, hasNative, refusals } from "../support/requests.ts";
import { chinese } from "../support/work-tool.ts";

async function talk(pi, turns, tokens) {
	const facts = Array.from({ length: turns }, (_, turn) => `DENSE-${turn}`);
	for (const fact of facts) await pi.prompt(`${fact} ${chinese(tokens)}`);
	return facts;
}

for (const route of ["openai", "gateway", "anthropic", "completions"]) {
	describe(`on ${route}, with text at one token a character`, () => {
		test("a 128k window overflows no more often than with Pi alone, and no checkpoint is retired", async (t) => {
			const options = {
				route,
				window: 128_000,
				pi: { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } },
			};
			const { ours, alone, pi } = await besidePi(t, options, async (pi) => {
				await assertRecalls(pi, await talk(pi, 20, 12_000));
				return { refused: refusals(pi).length, compactions: pi.compactions.length };
			});
			assert.ok(ours.refused <= alone.refused, JSON.stringify({ ours, alone }));
			assert.ok(ours.compactions <= alone.compactions + 1, JSON.stringify({ ours, alone }));
			assert.doesNotMatch(pi.file, /compaction:retired/);
			assert.equal(pi.emulator.last().hasCheckpoint, hasNative(route));
		});

		test("the size that is recorded is about the size that is sent", async (t) => {
			const pi = await startPi(t, { route, window: 500_000, pi: { compaction: { keepRecentTokens: 5000 } } });
			await talk(pi, 10, 8000);
			const { tokensAfter } = (await pi.compact()).details;
			const sent = inputTokens(await pi.prompt());
			assert.ok(Math.abs(tokensAfter / sent - 1) < 0.25, `${tokensAfter} recorded, ${sent} sent`);
		});
	});
}
