import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { besidePi } from "../support/pi.ts";

/** The efforts at which the provider ran the turns that `act` caused. */
async function effortsDuring(pi, act) {
	const before = pi.emulator.exchanges.length;
	await act();
	const turns = pi.emulator.exchanges.slice(before).filter(({ kind, error }) => kind === "turn" && !error);
	return [...new Set(turns.map(({ effort }) => effort))];
}

for (const route of ["anthropic", "anthropicLogin", "openai", "azure"]) {
	describe(`on ${route} the user's effort holds`, () => {
		test("through a tool loop that crosses the threshold twice", async (t) => {
			const { ours, alone, pi } = await besidePi(t, { route }, (pi) => {
				pi.session.setThinkingLevel("high");
				return effortsDuring(pi, () => pi.work(11, 40_000));
			});
			assert.deepEqual({ ours, alone }, { ours: ["high"], alone: ["high"] });
			assert.ok(pi.compactions.length >= 2 && pi.emulator.last().hasCheckpoint);
		});

		test("when it was changed before the compaction, and is changed again after it and a restart", async (t) => {
			const { ours, alone, pi } = await besidePi(t, { route }, async (pi) => {
				const at = (level, act) => {
					pi.session.setThinkingLevel(level);
					return effortsDuring(pi, act);
				};
				await at("low", () => pi.chat(2));
				const loop = await at("high", () => pi.work(6, 40_000));
				await pi.restart();
				const goal = { customType: "goal", content: "[step 0 of 2 size 100]", display: false };
				const resumed = await effortsDuring(pi, () => pi.session.sendCustomMessage(goal, { triggerTurn: true }));
				return [loop, resumed, await at("medium", () => pi.work(2, 100))];
			});
			assert.deepEqual(ours, [["high"], ["high"], ["medium"]], `Pi alone: ${JSON.stringify(alone)}`);
			assert.ok(pi.emulator.last().hasCheckpoint);
		});
	});
}
