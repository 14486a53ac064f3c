/** The summary on each of Pi's chat APIs, through the real Pi. */
import { ROUTES, SUMMARY_ROUTES } from "../test/support/routes.ts";
import { addUp, modelOf } from "./accounts.ts";
import { compare, daysFrom } from "./arms.ts";
import { drawDay } from "./day.ts";
import { throughPi } from "./processes.ts";
import { percent, ratio, table, verdict } from "./report.ts";

const WINDOW = 128_000;
const DAY_TOKENS = 240_000;
/** Shorter than any provider's cache lifetime. */
const LONGEST_PAUSE_MS = 120_000;

function drawWarmDay(seed) {
	return drawDay(seed, DAY_TOKENS).map((reply) => ({ ...reply, idleMs: Math.min(reply.idleMs, LONGEST_PAUSE_MS) }));
}

function oneRouteForEachApi() {
	const routes = ["openai", "codex", "azure", "anthropic", ...SUMMARY_ROUTES].filter((route) => !ROUTES[route].api);
	return [...Map.groupBy(routes, (route) => modelOf({ route }).api).values()].map(([first]) => first);
}

async function apiRow(days, route) {
	const runs = await compare(throughPi, days, { route, window: WINDOW });
	const [alone, ours] = [addUp(runs.alone), addUp(runs.defaults)];
	const [piCost, ourCost] = [alone.summaryCost / alone.compactions, ours.summaryCost / ours.summaries];
	const { api, provider, id } = modelOf({ route });
	return [
		api,
		`${provider}/${id}`,
		ratio(ours.waitMs, alone.waitMs, 3),
		piCost > 0 ? ratio(ourCost, piCost) : "no prices",
		percent(ours.summaryCached, ours.summaryInput),
		verdict({
			wait: ours.waitMs <= alone.waitMs / 30,
			cost: ourCost <= piCost,
			cache: ours.summaryCached > 0.9 * ours.summaryInput,
		}),
	];
}

export async function apiReport({ seeds: [seed] }) {
	const days = daysFrom([seed], drawWarmDay);
	return table(
		`Each API with a warm cache, through the real Pi, seed ${seed}`,
		["API", "Model", "Wait", "Cost of a summary", "Read from the cache", "Target"],
		await Promise.all(oneRouteForEachApi().map((route) => apiRow(days, route))),
	);
}
