import { type Api, calculateCost, type Model, type Usage } from "@earendil-works/pi-ai";
import type { TokenUsage } from "./contract.ts";

const NO_TOKENS: TokenUsage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** Tokens at the catalogue's prices, times a factor for the service tier. */
export function priced(model: Model<Api>, tokens: Partial<TokenUsage>, factor = 1): Usage {
	const parts = addParts(NO_TOKENS, { ...NO_TOKENS, ...tokens });
	const totalTokens = parts.input + parts.output + parts.cacheRead + parts.cacheWrite;
	const { cacheWrite1h } = tokens;
	const cost = { ...NO_TOKENS, total: 0 };
	const usage: Usage = { ...parts, ...(cacheWrite1h && { cacheWrite1h }), totalTokens, cost };
	calculateCost(model, usage);
	for (const part of ["input", "output", "cacheRead", "cacheWrite", "total"] as const) cost[part] *= factor;
	return usage;
}

/**
 * A request's cost divided by its list price. They differ under a service tier, which Pi applies inside the provider.
 */
export function priceFactorOf(model: Model<Api>, usage: Usage): number {
	return usage.cost.total / (priced(model, usage).cost.total || 1);
}

export function sumUsage(usages: readonly (Usage | undefined)[]): Usage | undefined {
	const known = usages.filter((usage) => usage !== undefined);
	return known.length > 0 ? known.reduce(addUsage) : undefined;
}

function addUsage(first: Usage, second: Usage): Usage {
	return {
		...addParts(first, second),
		totalTokens: first.totalTokens + second.totalTokens,
		cost: { ...addParts(first.cost, second.cost), total: first.cost.total + second.cost.total },
	};
}

function addParts(first: TokenUsage, second: TokenUsage): TokenUsage {
	return {
		input: first.input + second.input,
		output: first.output + second.output,
		cacheRead: first.cacheRead + second.cacheRead,
		cacheWrite: first.cacheWrite + second.cacheWrite,
	};
}
