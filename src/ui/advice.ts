import type { Services } from "../core/services.ts";
import { currentSituation } from "../core/take-snapshot.ts";
import { isLocalServer } from "../protocols/providers.ts";
import { leastCompactAt } from "../settings/compact-at.ts";
import { makesCompactions } from "../settings/settings.ts";
import { notesOf } from "../storage/notes.ts";
import { roughly } from "./format.ts";

const LARGE_CONTEXT = 200_000;

/** Once in a conversation, suggests `compactAt` and `compactWhenIdle` if the context is large and neither is set. */
export function adviseOnCost({ host }: Pick<Services, "host">): void {
	if (!host.isServed) return;
	const { ctx, store, journal, notices, settings } = host;
	const { model } = ctx;
	if (!model || !makesCompactions(settings) || !host.canCompactEarly || isLocalServer(model)) return;
	if (store.isSet("compactAt", model) || store.isSet("compactWhenIdle", model)) return;

	const { contextTokens, autoCompacts, keepRecentTokens } = currentSituation(host, model);
	const priceSteps = (model.cost.tiers ?? []).map((tier) => tier.inputTokensAbove);
	const step = priceSteps.find((tokens) => tokens >= leastCompactAt(keepRecentTokens) && contextTokens > tokens);
	if (!autoCompacts || (step === undefined && contextTokens <= LARGE_CONTEXT)) return;
	if (notesOf(ctx.sessionManager.getEntries(), "savings").length > 0) return;

	journal.append("savings", {});
	const cost = step ? "above which this model's prices rise" : "and every request pays to read all of it again";
	// Sent as a warning, because the terminal overwrites an info notice with the next one.
	notices.alert(
		`This conversation has passed ${roughly(step ?? LARGE_CONTEXT)} tokens, ${cost}. Two settings can lower the bill. ` +
			'"compactAt" compacts at a size that you choose, and saves the most. "compactWhenIdle" compacts only over a ' +
			"break, for when you want your whole window while you work. Every compaction forgets something. " +
			"To choose, run /provider-compaction settings.",
	);
}
