/** Runs one conversation on a fast clock, and prints its accounts as JSON. */
import { calculateCost } from "@earendil-works/pi-ai";
import { getModel } from "@earendil-works/pi-ai/compat";
import { cachedShare, inputTokens } from "../test/support/expect.ts";
import { Pi } from "../test/support/pi.ts";
import { ROUTES } from "../test/support/routes.ts";
import { workTool } from "../test/support/work-tool.ts";
import { SPEED, speedUpClock } from "./clock.ts";
import { randomSource, WORKLOADS } from "./workloads.ts";

const SECONDS = { turn: 8, "warm-up": 2, summary: 45, transcript: 45, native: 60 };
const SIZES = { reply: 200, commentary: 200, summary: 3100, checkpoint: 14_200 };
const PI_DEFAULTS = { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } };
const COMPACTING = ["native", "summary", "transcript"];

const { workload: name, seed, route: compactRoute, ...column } = JSON.parse(process.argv[2]);
const { run, route = compactRoute ?? "codex", ...windows } = WORKLOADS[name] ?? { run: compactTwice };

// Loading a module takes real time, which the fast clock would multiply. bench/overhead.ts measures that.
const rehearsal = await Pi.start({ route, alone: column.alone });
await rehearsal.work(30, 12_000);
await rehearsal.stop();
speedUpClock();

const results = [];
const pace = randomSource(seed + 1000);
const latencyMs = ({ kind }) =>
	((SECONDS[kind] * 1000) / SPEED) * (kind === "turn" ? pace.uniform(0.25, 1.75) : pace.uniform(0.85, 1.15));
const pi = await Pi.start({
	route,
	window: 272_000,
	...windows,
	...column,
	pi: PI_DEFAULTS,
	tool: workTool(() => results.shift()),
	emulator: { sizes: SIZES, latencyMs: (exchange) => (exchange.latencyMs = latencyMs(exchange)), forgetBodies: true },
});
await run({ pi, random: randomSource(seed), results });
const saved = pi.compactions;
await pi.stop();

async function compactTwice() {
	for (let round = 0; round < 2; round++) {
		results.push(...Array(12).fill(50_000));
		await pi.work(12, 0);
		await pi.compact();
	}
}

function costOf({ backend, model, usage }) {
	const listed = getModel(ROUTES[route].provider, model);
	const catalogue = backend === "openai" || !listed ? getModel("openai", model) : listed;
	return usage ? calculateCost(catalogue, { ...usage, cost: {} }).total : 0;
}

const sum = (items, part) => items.reduce((total, item) => total + part(item), 0);
const { exchanges } = pi.emulator;
const compacting = pi.emulator.all(...COMPACTING).filter((exchange) => exchange.usage);
const ends = pi.events.filter((event) => event.type === "compaction_end");
const starts = pi.events.filter((event) => event.type === "compaction_start");
const nextTurns = ends.flatMap(
	({ at }) => exchanges.find((x) => x.kind === "turn" && x.usage && x.receivedAt >= at) ?? [],
);

console.log(
	JSON.stringify({
		compactions: saved.length,
		checkpoints: saved.filter((entry) => entry.details?.checkpoint).length,
		waitMs: sum(ends, (event) => event.at) - sum(starts, (event) => event.at),
		nativeMs: sum(pi.emulator.all("native"), (exchange) => (exchange.latencyMs ?? 0) * SPEED),
		compactingCost: sum(compacting, costOf),
		savedCost: sum(saved, (entry) => entry.usage.cost.total),
		totalCost: sum(exchanges, costOf),
		cachedTokens: sum(compacting, ({ usage }) => usage.cacheRead),
		inputTokens: sum(compacting, inputTokens),
		lowestCachedShare: Math.min(1, ...compacting.map(cachedShare)),
		tokensAfter: sum(nextTurns, inputTokens),
		turnsAfter: nextTurns.length,
	}),
);
process.exit();
