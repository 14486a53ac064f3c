/** The summary on each of Pi's chat APIs, through the real Pi. */
import { ROUTES, SUMMARY_ROUTES } from "../test/support/routes.ts";
import { besidePi, setupOf } from "./arms.ts";
import { ofMedianSize } from "./conversation.ts";
import { throughPi } from "./processes.ts";
import { percent, ratio, table } from "./report.ts";

const WINDOW = 128_000;
/** Shorter than any provider's cache lifetime. */
const LONGEST_PAUSE_MS = 120_000;

function oneRouteForEachApi() {
	const routes = ["openai", "codex", "azure", "anthropic", ...SUMMARY_ROUTES].filter((route) => !ROUTES[route].api);
	return [...Map.groupBy(routes, (route) => setupOf({ route }).model.api).values()].map(([first]) => first);
}

async function apiRow(conversation, route) {
	const runs = await besidePi(throughPi, [conversation], { route, window: WINDOW });
	const [[alone], [ours]] = [runs.alone, runs.ours];
	const { api, provider, id } = setupOf({ route }).model;
	return [
		api,
		`${provider}/${id}`,
		ratio(ours.waitMs, alone.waitMs),
		ratio(ours.summaryCost / ours.summaries, alone.summaryCost / alone.compactions),
		percent(ours.summaryCached, ours.summaryInput),
	];
}

export async function apiReport({ conversations }) {
	const warm = ofMedianSize(conversations).map((reply) => ({
		...reply,
		idleMs: Math.min(reply.idleMs, LONGEST_PAUSE_MS),
	}));
	return table(
		"Each API on 128k with a warm cache: the conversation of median size, through the real Pi",
		["API", "Model", "Wait", "Cost of a summary", "Read from the cache"],
		await Promise.all(oneRouteForEachApi().map((route) => apiRow(warm, route))),
	);
}
