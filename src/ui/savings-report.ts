import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { whyNotAhead } from "../core/policy/decide.ts";
import {
	type Estimate,
	estimateSaving,
	isWorthTelling,
	measureRereading,
	type Recorded,
	readRequests,
	type Scenario,
	suggestScenario,
} from "../core/policy/savings.ts";
import type { Snapshot } from "../core/policy/snapshot.ts";
import type { Services } from "../core/services.ts";
import { currentSituation, takeSnapshot } from "../core/take-snapshot.ts";
import { isVirtual, type PiModel } from "../identity/route.ts";
import { notesOf } from "../storage/notes.ts";
import { describeAmount, isPaidByToken } from "./charges.ts";
import { counted, percent, row, tokens } from "./format.ts";

interface History {
	requests: Recorded[];
	inDollars: boolean;
}

/** What re-reading has cost this branch, and what `compactAt` would have made of it. */
export function describeSavings(ctx: ExtensionContext, snapshot: Snapshot): string[] {
	const { requests, inDollars } = readHistory(ctx, snapshot.model);
	const { total, reread } = measureRereading(requests);
	if (total.tokens === 0) return [];
	const spent = `${describeAmount(reread, inDollars)} of the ${describeAmount(total, inDollars)} that turns have taken`;
	const scenario = snapshot.compactAt === undefined ? possibleScenario(snapshot) : undefined;
	const saving = scenario && describeEstimate(estimateSaving(requests, scenario), scenario, inDollars);
	return [row("Re-reading", spent), ...(saving ? [row("Could save", saving)] : [])];
}

/** Says once in a conversation that `compactAt` would pay, to a user who has not made up their mind about it. */
export async function noticeSavings(services: Services): Promise<void> {
	const { host } = services;
	if (host.isClosed) return;
	const { ctx, store, journal, notices } = host;
	const { model, sessionManager } = ctx;
	if (!model || store.isSet("compactAt", model)) return;
	const cheapest = suggestScenario(currentSituation(host, model));
	if (!cheapest || notesOf(sessionManager.getEntries(), "savings").length > 0) return;
	const { requests, inDollars } = readHistory(ctx, model);
	// A snapshot may have to fetch credentials, so it waits until the cheapest kind of compaction would pay.
	if (!isWorthTelling(estimateSaving(requests, cheapest))) return;

	// It fails if the session ends meanwhile.
	const snapshot = await takeSnapshot(services, model).catch(() => undefined);
	const scenario = snapshot && possibleScenario(snapshot);
	const estimate = scenario && estimateSaving(requests, scenario);
	if (!estimate || !isWorthTelling(estimate) || host.isClosed) return;
	journal.append("savings", { compactAt: scenario.compactAt });
	const { passedStep } = estimate;
	const news = passedStep
		? `This conversation has passed ${tokens(passedStep)} tokens, above which the model's list prices rise.`
		: "Re-reading this conversation at every turn adds up.";
	const saving = savedBy(estimate, inDollars);
	const gain = saving ? `would have saved ${saving} so far` : "would keep it smaller";
	// The terminal writes one piece of information over the last, and this is said only once.
	notices.alert(
		`${news} ${settingOf(scenario)} ${gain}, by compacting earlier in the background. ` +
			"The model then has less of it word for word. To set it, run /provider-compaction settings.",
	);
}

function possibleScenario(snapshot: Snapshot): Scenario | undefined {
	const scenario = suggestScenario(snapshot, snapshot);
	return scenario && !whyNotAhead({ ...snapshot, compactAt: scenario.compactAt }) ? scenario : undefined;
}

function describeEstimate(estimate: Estimate, scenario: Scenario, inDollars: boolean): string {
	const saving = savedBy(estimate, inDollars);
	if (!saving) return `nothing so far with ${settingOf(scenario)}`;
	return `${saving} so far with ${settingOf(scenario)}, after paying for ${counted(estimate.compactions, "compaction")}`;
}

function savedBy({ actual, estimated, compactions }: Estimate, inDollars: boolean): string | undefined {
	const saved = { dollars: actual.dollars - estimated.dollars, tokens: actual.tokens - estimated.tokens };
	const unit = inDollars ? "dollars" : "tokens";
	if (compactions === 0 || saved[unit] <= 0) return undefined;
	return `about ${describeAmount(saved, inDollars)} (${percent(saved[unit], actual[unit])})`;
}

function settingOf({ compactAt }: Scenario): string {
	return `"compactAt": ${compactAt}`;
}

/** Dollars and a subscription's tokens do not add up, so only requests that are paid for as the next will be count. */
function readHistory(ctx: ExtensionContext, selected: PiModel): History {
	const known = new Map<string, PiModel | undefined>();
	const all = readRequests(ctx.sessionManager.getBranch(), (provider, id) => {
		const key = `${provider}/${id}`;
		if (!known.has(key)) known.set(key, ctx.modelRegistry.find(provider, id));
		return known.get(key);
	});
	const paid = new Set([...known.values()].filter((model) => model && isPaidByToken(ctx, model)));
	const inDollars = isVirtual(selected) ? paid.has(all.at(-1)?.model) : isPaidByToken(ctx, selected);
	const requests = all.map((request) =>
		paid.has(request.model) === inDollars ? request : { ...request, model: undefined },
	);
	return { requests, inDollars };
}
