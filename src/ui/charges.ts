import type { Usage } from "@earendil-works/pi-ai";
import type { CompactionEntry, ModelRegistry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Value } from "typebox/value";
import { readDetails, StoredUsage } from "../storage/details.ts";
import type { UsageKind } from "../storage/notes.ts";
import type { Result } from "../storage/result.ts";
import { inputTokens } from "../tokens.ts";
import { sumUsage } from "../usage.ts";
import { money, roughly } from "./format.ts";

export interface Charge {
	provider: string;
	usage: Usage;
}

/** Dollars for what was paid by the token, and tokens for what a subscription covers or has no price. */
export interface Cost {
	dollars: number;
	/** Read from the prompt cache, which counts for much less of a quota. */
	cached: number;
	/** All other input, and the output. */
	fresh: number;
}

/**
 * Our compactions have their cost in `details`, since `usage` is empty if it was billed when the result was prepared.
 */
export function usageOfCompaction({ details, usage }: CompactionEntry): Usage | undefined {
	const ours = readDetails(details);
	if (ours) return sumUsage([ours.nativeUsage, ours.portableUsage]);
	return Value.Check(StoredUsage, usage) ? usage : undefined;
}

export function chargesOf({ coverage, nativeUsage, portableUsage }: Result): Charge[] {
	const [provider = ""] = coverage.model.split("/");
	return [nativeUsage, portableUsage].flatMap((usage) => (usage ? [{ provider, usage }] : []));
}

export function spentOn(entries: readonly SessionEntry[], ...kinds: UsageKind[]): Charge[] {
	return entries.flatMap((entry) =>
		entry.type === "usage" && kinds.some((kind) => kind === entry.kind) ? [entry] : [],
	);
}

/** OAuth alone does not prove a subscription: some logins only fetch a key that is billed by the token. */
function isSubscription(modelRegistry: ModelRegistry, provider: string): boolean {
	const known = modelRegistry.getProvider(provider);
	const model = known?.auth.oauth?.isSubscription ? known.getModels()[0] : undefined;
	return model !== undefined && modelRegistry.isUsingOAuth(model);
}

export function costOf(modelRegistry: ModelRegistry, charges: readonly Charge[]): Cost {
	const cost = { dollars: 0, cached: 0, fresh: 0 };
	for (const { provider, usage } of charges) {
		if (usage.cost.total > 0 && !isSubscription(modelRegistry, provider)) {
			cost.dollars += usage.cost.total;
		} else {
			cost.cached += usage.cacheRead;
			cost.fresh += inputTokens(usage) - usage.cacheRead + (usage.output || 0);
		}
	}
	return cost;
}

export function describeCost({ dollars, cached, fresh }: Cost, unit = " tokens"): string {
	const used = cached + fresh > 0 && `${roughly(cached)} cached + ${roughly(fresh)} fresh${unit}`;
	return [dollars > 0 && money(dollars), used].filter(Boolean).join(" + ") || "nothing";
}

export function describeCharges(modelRegistry: ModelRegistry, charges: readonly Charge[]): string {
	return describeCost(costOf(modelRegistry, charges));
}
