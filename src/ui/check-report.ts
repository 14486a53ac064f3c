import { VERSION } from "@earendil-works/pi-coding-agent";
import { type CheckStep, checkRoute } from "../core/self-check.ts";
import type { Session } from "../core/session.ts";
import type { FailureKind } from "../failure.ts";
import { modelName, routeOf } from "../identity/route.ts";
import { money, row } from "./format.ts";

const TRY_ANOTHER_PROTOCOL = 'set another "protocol" for this provider, or "enabled": false';
const ADVICE: Partial<Record<FailureKind, string>> = {
	auth: "run /login, or check the key",
	timeout: 'check the connection, or raise "requestTimeoutMs"',
	"rate-limit": 'wait and run this again, or raise "maxRetries"',
};

/** Fit for a bug report: it names no host, no secret and nothing from the conversation. */
export async function checkReport(session: Session): Promise<string[]> {
	const { model, modelRegistry } = session.ctx;
	if (!model) return ["No model is selected."];
	const heading = ["check", row("Route", `${modelName(model)} (${model.api}), Pi ${VERSION}`)];

	// The route is tried even if it is resting or switched off: this is how a user finds out whether to switch it on.
	const { protocol } = session.settings;
	const choice = await session.registry.choose(routeOf(modelRegistry, model), protocol === "none" ? "auto" : protocol);
	if (!("adapter" in choice)) {
		const reason = choice.reason ?? 'no adapter claims this route; name one with "protocol", or install one';
		return [...heading, row("Protocol", `failed: ${reason}`), row("Cost", money(0))];
	}

	const steps = await checkRoute(session, model, choice.adapter);
	const failure = steps.at(-1)?.failure;
	return [
		...heading,
		row("Protocol", choice.adapter.id),
		...steps.map(describeStep),
		...(failure ? [row("To fix it", ADVICE[failure.kind] ?? TRY_ANOTHER_PROTOCOL)] : []),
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
