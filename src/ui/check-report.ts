import { VERSION } from "@earendil-works/pi-coding-agent";
import type { Owners } from "../core/owners.ts";
import { type CheckStep, checkRoute } from "../core/self-check.ts";
import type { FailureKind } from "../failure.ts";
import { modelName, routeOf } from "../identity/route.ts";
import { declined } from "../storage/result.ts";
import { money, NO_NATIVE, row } from "./format.ts";

const TRY_ANOTHER_PROTOCOL = 'set another "protocol" for this provider, such as "summary"';
const ADVICE: Partial<Record<FailureKind, string>> = {
	auth: "run /login, or check the key",
	deadline: 'check the connection, or raise "requestTimeoutMs"',
	timeout: "check the connection",
	quota: "wait for the quota to renew, or raise it",
	"rate-limit": 'wait and run this again, or raise "maxRetries"',
};

/** Fit for a bug report: it names no host, no secret and nothing from the conversation. */
export async function checkReport(owners: Owners): Promise<string[]> {
	const { host, registry } = owners;
	const { model, modelRegistry } = host.ctx;
	if (!model) return ["No model is selected."];

	// The route is tried even if it is resting or switched off: this is how a user finds out whether to switch it on.
	const { protocol } = host.settings;
	const choice =
		protocol === "summary"
			? declined('"protocol" is "summary"')
			: await registry.maker(routeOf(modelRegistry, model), protocol === "none" ? "auto" : protocol);
	const adapter = choice.type === "adapter" ? choice.adapter : undefined;
	const { steps, cachedShare } = await checkRoute(owners, model, adapter);
	const failure = steps.at(-1)?.failure;
	const otherwise = adapter
		? TRY_ANOTHER_PROTOCOL
		: 'set "enabled": false for this provider, to leave compacting to Pi';
	return [
		"check",
		row("Route", `${modelName(model)} (${model.api}), Pi ${VERSION}`),
		row("Protocol", choice.type === "adapter" ? choice.adapter.id : `summary, because ${choice.reason ?? NO_NATIVE}`),
		...steps.map(describeStep),
		...(cachedShare === undefined ? [] : [row("Cache", `${Math.round(cachedShare * 100)}% of the summary's input`)]),
		...(failure ? [row("To fix it", ADVICE[failure.kind] ?? otherwise)] : []),
		row("Cost", money(steps.reduce((sum, step) => sum + step.cost, 0))),
	];
}

function describeStep({ name, failure, cost }: CheckStep): string {
	const outcome = failure ? `failed: ${failure.reason}` : "passed";
	return row(
		name.replace(/^./, (first) => first.toUpperCase()),
		cost > 0 ? `${outcome} (${money(cost)})` : outcome,
	);
}
