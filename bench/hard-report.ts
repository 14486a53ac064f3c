/** Days that are harder than the measured pace, through the real Pi. */

import { between, randomSource } from "../scripts/random.ts";
import { addUp } from "./accounts.ts";
import { compare, daysFrom } from "./arms.ts";
import { drawDay, takeTokens } from "./day.ts";
import { throughPi } from "./processes.ts";
import { ratio, table, tokens } from "./report.ts";

const SEEDS = 2;
const HOUR_MS = 3_600_000;
/** Pi's threshold on a 128k window, less its system prompt and a few thousand tokens. */
const JUST_UNDER = 104_000;

function withResults(seed, tokens, resize) {
	const resized = drawDay(seed).map((reply) => ({ ...reply, results: reply.results.map(resize) }));
	return takeTokens(resized, tokens);
}

const WORKLOADS = {
	"Tool results five times as large": {
		window: 272_000,
		draw: (seed) => withResults(seed, 600_000, (size) => Math.min(size * 5, 30_000)),
	},
	"Every tool result 20k to 80k tokens": {
		window: 272_000,
		draw(seed) {
			const random = randomSource(`results ${seed}`);
			return withResults(seed, 600_000, () => Math.round(between(20_000, 80_000, random())));
		},
	},
	"A small window": { window: 64_000, draw: (seed) => drawDay(seed, 150_000) },
	"The day ends just under the threshold": { window: 128_000, draw: (seed) => drawDay(seed, JUST_UNDER).slice(0, -1) },
	"`/compact` at 80k, after the cache has expired": {
		window: 272_000,
		draw(seed) {
			const morning = drawDay(seed, 80_000);
			const [first, ...rest] = drawDay(`${seed} later`, 20_000);
			return [...morning, { ...first, idleMs: HOUR_MS, compactsFirst: true }, ...rest];
		},
	},
};

async function workloadRow(seeds, name, { window, draw }) {
	const runs = await compare(throughPi, daysFrom(seeds, draw), { route: "codex", window });
	const [alone, ours] = [addUp(runs.alone), addUp(runs.defaults)];
	return [
		name,
		tokens(window),
		`${ours.compactions} (${alone.compactions})`,
		ratio(ours.waitMs, alone.waitMs),
		ratio(ours.compactingCost, alone.compactingCost),
		ratio(ours.bill, alone.bill),
	];
}

export async function hardReport({ seeds }) {
	const few = seeds.slice(0, SEEDS);
	return table(
		`Hard days on Codex, through the real Pi, summed over seeds ${few.join(", ")}`,
		["Workload", "Window", "Compactions (Pi alone)", "Wait", "Cost of compacting", "Bill"],
		await Promise.all(Object.entries(WORKLOADS).map(([name, workload]) => workloadRow(few, name, workload))),
	);
}
