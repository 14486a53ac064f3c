import type { Usage } from "@earendil-works/pi-ai";
import type { CompactionEntry, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Value } from "typebox/value";
import type { PiModel } from "../identity/route.ts";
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

interface Amount {
	dollars: number;
	tokens: number;
}

function amountOf(usage: Usage): Amount {
	return { dollars: usage.cost.total, tokens: inputTokens(usage) + (usage.output || 0) };
}

/** Our details hold the cost, whether it was billed with the entry or, before that, with the prepared result. */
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

/** Some logins only fetch a key that is billed like any other. */
function isSubscription({ modelRegistry }: ExtensionContext, provider: string): boolean {
	const known = modelRegistry.getProvider(provider);
	const model = known?.auth.oauth?.isSubscription ? known.getModels()[0] : undefined;
	return model !== undefined && modelRegistry.isUsingOAuth(model);
}

export function isPaidByToken(ctx: ExtensionContext, { provider, cost }: PiModel): boolean {
	return cost.input + cost.output > 0 && !isSubscription(ctx, provider);
}

export function describeAmount({ dollars, tokens }: Amount, inDollars: boolean): string {
	return inDollars ? money(dollars) : `${roughly(tokens)} tokens`;
}

/** Dollars for what was paid by the token, and tokens for what a subscription covers or has no price. */
export function describeCharges(ctx: ExtensionContext, charges: readonly Charge[]): string {
	const paid = { dollars: 0, tokens: 0 };
	for (const { provider, usage } of charges) {
		const { dollars, tokens } = amountOf(usage);
		if (dollars > 0 && !isSubscription(ctx, provider)) paid.dollars += dollars;
		else paid.tokens += tokens;
	}
	const parts = [paid.dollars > 0 && describeAmount(paid, true), paid.tokens > 0 && describeAmount(paid, false)];
	return parts.filter(Boolean).join(" + ") || "nothing";
}
