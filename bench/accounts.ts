import { getModel } from "@earendil-works/pi-ai/compat";
import { DEFAULT_COMPACTION_SETTINGS } from "@earendil-works/pi-coding-agent";
import { inputTokens } from "../src/tokens.ts";
import { priced } from "../src/usage.ts";
import { ROUTES } from "../test/support/routes.ts";
import { SIZES } from "./assumptions.ts";

export const sum = (items, part) => items.reduce((total, item) => total + part(item), 0);

/** The route's model in Pi's catalogue, on its own window unless another is given. */
export function modelOf({ route, window }) {
	const model = getModel(ROUTES[route].provider, ROUTES[route].model);
	return { ...model, contextWindow: window ?? model.contextWindow };
}

/** Pi's defaults. `piCompactsAt` moves its threshold, as a user without this extension would. */
export function piCompactionOf(setup) {
	const { reserveTokens, keepRecentTokens } = DEFAULT_COMPACTION_SETTINGS;
	const reserve = setup.piCompactsAt ? modelOf(setup).contextWindow - setup.piCompactsAt : 0;
	return { reserveTokens: Math.max(reserveTokens, reserve), keepRecentTokens };
}

/**
 * What a day cost in time and money, from the requests that the provider billed and the compactions that were saved.
 * The wait is all the time that the day took beyond its own turns and pauses, whatever caused it.
 */
export function accountFor(day, setup, { elapsedMs, requests, compactions }) {
	const model = modelOf(setup);
	// `compactionModel` sends some requests to another model.
	const cost = ({ model: id, usage }) => priced(getModel(model.provider, id) ?? model, usage).cost.total;
	const compacting = requests.filter(({ kind }) => kind !== "turn" && kind !== "warm-up");
	// On Anthropic the native call is also what writes the summary.
	const summaries = compacting.filter(({ kind }) => kind !== "native" || model.api === "anthropic-messages");
	return {
		waitMs: elapsedMs - sum(day, (reply) => reply.idleMs + reply.turnMs),
		bill: sum(requests, cost),
		compactingCost: sum(compacting, cost),
		summaries: summaries.filter(({ usage }) => usage.output > SIZES.splitTurn).length,
		summaryCost: sum(summaries, cost),
		summaryInput: sum(summaries, ({ usage }) => inputTokens(usage)),
		summaryCached: sum(summaries, ({ usage }) => usage.cacheRead),
		compactions: compactions.length,
		checkpoints: compactions.filter(({ hasCheckpoint }) => hasCheckpoint).length,
		smallestCompacted: Math.min(Number.MAX_SAFE_INTEGER, ...compactions.map(({ tokensBefore }) => tokensBefore)),
	};
}

export function addUp(accounts) {
	const total = (key) => sum(accounts, (account) => account[key]);
	return {
		...Object.fromEntries(Object.keys(accounts[0] ?? {}).map((key) => [key, total(key)])),
		smallestCompacted: Math.min(...accounts.map((account) => account.smallestCompacted)),
		days: accounts.length,
	};
}
