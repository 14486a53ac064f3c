import { VERSION } from "@earendil-works/pi-coding-agent";
import { whyNotAhead } from "../core/policy/decide.ts";
import { type CheckStep, checkRoute } from "../core/self-check.ts";
import type { Services } from "../core/services.ts";
import { takeSnapshot } from "../core/take-snapshot.ts";
import type { FailureKind } from "../failure.ts";
import { modelName, routeOf } from "../identity/route.ts";
import { declined } from "../storage/result.ts";
import { describeCharges, isPaidByToken, spentOn } from "./charges.ts";
import { money, NO_NATIVE, percent, row, rows } from "./format.ts";
import { describeCompactionModel, describeUsualSummary, NOTHING_AHEAD } from "./outlook.ts";

const TRY_ANOTHER_PROTOCOL = 'set another "protocol" for this provider, such as "summary"';
const ADVICE: Partial<Record<FailureKind, string>> = {
	auth: "run /login, or check the key",
	deadline: 'check the connection, or raise "requestTimeoutMs"',
	timeout: "check the connection",
	quota: "wait for the quota to renew, or raise it",
	"rate-limit": 'wait and run this again, or raise "maxRetries"',
};

/** Fit for a bug report: it names no host, no secret and nothing from the conversation. */
export async function checkReport(services: Services): Promise<string[]> {
	const { host, registry } = services;
	const { model, modelRegistry, sessionManager } = host.ctx;
	if (!model) return ["No model is selected."];

	// The route is tried even if it is resting or switched off: this is how a user finds out whether to switch it on.
	const { protocol } = host.settings;
	const choice =
		protocol === "summary"
			? declined('"protocol" is "summary"')
			: registry.forCompacting(routeOf(modelRegistry, model), protocol === "none" ? "auto" : protocol);
	const adapter = choice.type === "adapter" ? choice.adapter : undefined;
	const entriesBefore = sessionManager.getEntries().length;
	const { steps, cachedShare } = await checkRoute(services, model, adapter);
	if (host.isClosed) return [];

	const charges = spentOn(sessionManager.getEntries().slice(entriesBefore), "compaction_check");
	const snapshot = await takeSnapshot(services, model);
	const obstacle = whyNotAhead(snapshot);
	const failure = steps.at(-1)?.failure;
	const otherwise = adapter
		? TRY_ANOTHER_PROTOCOL
		: 'set "enabled": false for this provider, to leave compacting to Pi';
	return [
		"check",
		row("Route", `${modelName(model)} (${model.api}), Pi ${VERSION}`),
		row("Protocol", choice.type === "adapter" ? choice.adapter.id : `summary, because ${choice.reason ?? NO_NATIVE}`),
		...steps.map((step) => describeStep(step, isPaidByToken(host.ctx, model))),
		...(failure ? [row("To fix it", ADVICE[failure.kind] ?? otherwise)] : []),
		...(cachedShare === undefined ? [] : [row("Cache", `${percent(cachedShare, 1)} of the summary's input`)]),
		...rows("A summary", adapter || failure ? [] : describeUsualSummary(snapshot, cachedShare)),
		...rows("Other model", await describeCompactionModel(services, snapshot)),
		row("Prepared", obstacle ? `${NOTHING_AHEAD} ${obstacle}` : "in the background, near the threshold"),
		row("Cost", describeCharges(host.ctx, charges)),
	];
}

/** A price after a failure would read as part of the provider's message. The total includes it. */
function describeStep({ name, failure, cost }: CheckStep, inDollars: boolean): string {
	const passed = inDollars && cost > 0 ? `passed (${money(cost)})` : "passed";
	return row(
		name.replace(/^./, (first) => first.toUpperCase()),
		failure ? `failed: ${failure.reason}` : passed,
	);
}
