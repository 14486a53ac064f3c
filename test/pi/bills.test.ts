/** What the emulator bills beside Pi alone, with summaries and checkpoints of their real sizes, on a virtual clock. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { setupOf } from "../../bench/arms.ts";
import { replay } from "../../bench/replay.ts";
import { evenLoop, largeReads } from "../../bench/workloads.ts";

async function playBesidePi(conversation, row) {
	const alone = await replay(conversation, setupOf({ ...row, alone: true }));
	const ours = await replay(conversation, setupOf(row));
	return { alone, ours, bill: ours.bill / alone.bill };
}

for (const [route, checkpoints, mostBill] of [
	["codex", 1, 1.12],
	["anthropic", 1, 1.04],
	["completions", 0, 1.04],
]) {
	test(`on ${route} an even tool loop on 272k keeps a short tail, and costs at most ${mostBill} of Pi's bill`, async () => {
		const { alone, ours, bill } = await playBesidePi(evenLoop(90, 4000), { route, window: 272_000 });
		assert.deepEqual([alone.compactions, ours.compactions, ours.shortTails, ours.checkpoints], [1, 1, 1, checkpoints]);
		assert.ok(bill <= mostBill, `the bill is ${bill}`);
	});
}

test("with one 50 KB read for each prompt on 128k, checkpoints stop and the bill stays within 1.4 of Pi's", async () => {
	const { alone, ours, bill } = await playBesidePi(largeReads(56), { route: "openai", window: 128_000 });
	assert.deepEqual([alone.compactions, ours.checkpoints], [7, 1]);
	assert.ok(ours.compactions <= 9, `there are ${ours.compactions} compactions`);
	assert.ok(bill <= 1.4, `the bill is ${bill}`);
});

test("a tool loop of ordinary results on 128k gets a checkpoint every time", async () => {
	const { compactions, checkpoints } = await replay(evenLoop(140), setupOf({ route: "openai", window: 128_000 }));
	assert.deepEqual([compactions, checkpoints], [3, 3]);
});

test("on Claude, a user who is back before our idle request has expired still finds the whole cache", async () => {
	const [prompt] = evenLoop(1);
	const conversation = [...evenLoop(60), { ...prompt, idleMs: 8 * 60_000 }];
	const turns = [];
	const setup = setupOf({ route: "anthropic", settings: { compactWhenIdle: "80k" } });
	const ours = await replay(conversation, setup, ({ kind, usage }) => kind === "turn" && turns.push(usage));
	assert.deepEqual([ours.summaries, ours.compactions], [1, 0]);
	assert.ok(turns.at(-1).cacheRead > 90_000 && turns.at(-1).cacheWrite < 1000, JSON.stringify(turns.at(-1)));
});

test("a break that comes before a checkpoint has its tail still spares the cold context", async () => {
	const [prompt] = evenLoop(1);
	const conversation = [...evenLoop(64), { ...prompt, idleMs: 3_600_000 }];
	const settings = { compactAt: "120k", compactWhenIdle: "80k" };
	const turns = [];
	const setup = setupOf({ route: "anthropic", settings });
	const ours = await replay(conversation, setup, ({ kind, usage }) => kind === "turn" && turns.push(usage));
	assert.deepEqual([ours.summaries, ours.afterBreaks, ours.checkpoints, ours.waitMs], [1, 1, 0, 0]);
	assert.ok(turns.at(-1).cacheWrite > 20_000 && turns.at(-1).cacheWrite < 35_000, JSON.stringify(turns.at(-1)));
});
