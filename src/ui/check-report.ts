import { VERSION } from "@earendil-works/pi-coding-agent";
import { whyNotAhead } from "../core/policy/decide.ts";
import type { Choice, Snapshot } from "../core/policy/snapshot.ts";
import { type CheckStep, runCheck, type Setup } from "../core/self-check.ts";
import type { Services } from "../core/services.ts";
import { takeSnapshot } from "../core/take-snapshot.ts";
import type { FailureKind } from "../failure.ts";
import { modelName, type PiModel, routeOf } from "../identity/route.ts";
import { keepsSummary, whyNotThroughGateway } from "../protocols/providers.ts";
import { declined } from "../storage/result.ts";
import { costOf, describeCost } from "./charges.ts";
import { money, percent, row, rows } from "./format.ts";
import { describeCompactionModel, nextCompactionModel } from "./outlook.ts";

const ADVICE: Partial<Record<FailureKind, string>> = {
	auth: "run /login, or check the key",
	deadline: 'check the connection, or raise "requestTimeoutMs"',
	timeout: "check the connection",
	quota: "wait for the quota to renew, or raise it",
	"rate-limit": 'wait and run this again, or raise "maxRetries"',
};

/**
 * The result of `check`, safe to paste into a bug report: it names no host, no secret and nothing from the
 * conversation.
 */
export async function checkReport(services: Services, model: PiModel): Promise<string[]> {
	const { host } = services;
	const choice = await chooseProtocol(services, model);
	const adapter = choice.type === "adapter" ? choice.adapter : undefined;
	const setup = { model, adapter, compactionModel: nextCompactionModel(await takeSnapshot(services, model)) };
	const { steps, cachedShare, usage } = await runCheck(services, setup);
	if (host.isClosed) return [];

	const cost = costOf(host.ctx.modelRegistry, usage ? [{ provider: model.provider, usage }] : []);
	// A check that passes can end a pause.
	const snapshot = await takeSnapshot(services, model);
	const obstacle = whyNotAhead(snapshot);
	const last = steps.at(-1);
	return [
		last?.failure ? "The check failed." : "The check passed.",
		row("Model", `${modelName(model)} (${model.api}), Pi ${VERSION}`),
		row("Protocol", choice.type === "adapter" ? choice.adapter.id : `summary, because ${choice.reason}`),
		...rows("Other model", await describeCompactionModel(services, snapshot)),
		...steps.map((step) => describeStep(step, cost.dollars > 0)),
		...rows("To fix it", last?.failure && (ADVICE[last.failure.kind] ?? adviseOnSettings(setup, last))),
		...rows("Cache", cachedShare !== undefined && `${percent(cachedShare, 1)} of the summary's input`),
		row("Daily use", describeDailyUse(snapshot)),
		row("Prepared", obstacle ? `not in advance, because ${obstacle}` : "in the background, before it is needed"),
		row("Cost", describeCost(cost)),
	];
}

/**
 * Chooses as for a real compaction, but ignores pauses and off switches: a check shows whether checkpoints would work.
 */
async function chooseProtocol(
	{ host, registry, connector }: Pick<Services, "host" | "registry" | "connector">,
	model: PiModel,
): Promise<Choice> {
	const { protocol } = host.settings;
	if (protocol === "summary") return declined('"protocol" is "summary"');
	const choice = registry.forCompacting(
		routeOf(host.ctx.modelRegistry, model),
		protocol === "none" ? "auto" : protocol,
	);
	if (choice.type === "declined") return choice;
	// The check's first step meets the same failure, and reports it.
	const endpoint = await connector.lookUp(model, choice.adapter).catch(() => undefined);
	const risk = endpoint?.isVendor === false && whyNotThroughGateway(choice.adapter.id, protocol);
	return risk ? declined(risk) : choice;
}

function describeDailyUse({ leftToOthers, native, model, isVendor }: Snapshot): string {
	if (leftToOthers) return `none, because ${leftToOthers.reason}`;
	if (native.type === "declined") return "the model gets a text summary";
	return keepsSummary(model, isVendor)
		? "the model gets a checkpoint, and the summary too in case a gateway drops it"
		: "the model gets a checkpoint";
}

function adviseOnSettings({ adapter, compactionModel }: Setup, failed: CheckStep): string {
	const remedy = adapter
		? 'set another "protocol" for this provider, such as "summary"'
		: 'set "enabled": false for this provider, to leave compacting to Pi';
	const mayBeToBlame = compactionModel.type === "found" && failed.name !== "connect";
	return mayBeToBlame ? `try without "compactionModel", or ${remedy}` : remedy;
}

/** A failed step shows no price, which would read as part of the provider's message. The total includes it. */
function describeStep({ name, failure, cost }: CheckStep, inDollars: boolean): string {
	const passed = inDollars && cost > 0 ? `passed (${money(cost)})` : "passed";
	return row(
		name.replace(/^./, (first) => first.toUpperCase()),
		failure ? `failed: ${failure.reason}` : passed,
	);
}
