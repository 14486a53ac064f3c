import { modelOf } from "./accounts.ts";
import { tokens } from "./report.ts";

export const ROUTE_NAMES = {
	codex: "Codex",
	openai: "OpenAI key",
	anthropic: "Anthropic",
	completions: "GLM",
};

/** The ways to run one day, as additions to a setup. */
export function armsFor(compactAt = undefined) {
	const arms = { alone: { alone: true }, defaults: {} };
	if (!compactAt) return arms;
	return { ...arms, compactAt: { settings: { compactAt } }, aloneAtSize: { alone: true, piCompactsAt: compactAt } };
}

/** Runs `days`, which are keyed by seed, in each arm. Returns each arm's accounts, in the order of the days. */
export async function compare(run, days, { route, window, compactAt }, arms = armsFor(compactAt)) {
	const runArm = (arm) => Promise.all([...days].map(([seed, day]) => run(day, { route, window, seed, ...arm })));
	return Object.fromEntries(
		await Promise.all(Object.entries(arms).map(async ([name, arm]) => [name, await runArm(arm)])),
	);
}

export function daysFrom(seeds, draw) {
	return new Map(seeds.map((seed) => [seed, draw(seed)]));
}

export function labelOf(setup) {
	return `${ROUTE_NAMES[setup.route]}, ${tokens(modelOf(setup).contextWindow)}`;
}
