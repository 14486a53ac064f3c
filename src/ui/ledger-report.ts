import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import type { Snapshot } from "../core/policy/snapshot.ts";
import type { Services } from "../core/services.ts";
import { modelName, type PiModel } from "../identity/route.ts";
import { DEFAULT_SETTINGS, type Layer, layersFor, type Settings, type Value } from "../settings/settings.ts";
import type { Compacted } from "../storage/compacted.ts";
import { inputTokens } from "../tokens.ts";
import { chargesOf, describeCharges, usageOfCompaction } from "./charges.ts";
import { duration, percent, row, rows, tokens } from "./format.ts";
import { clip } from "./layout.ts";
import { describeOtherCosts, describeTimeSaved, describeTotal, tabulate } from "./ledger.ts";
import { describeCompactionModel, type Outlook, readOutlook } from "./outlook.ts";
import {
	describeLastError,
	describeNextCompaction,
	describePrepared,
	describeUnmetCompactAt,
	describeVerdict,
	describeWhenIdle,
} from "./status.ts";

const INSTRUCTIONS_WIDTH = 40;

/** The current state first and the table of compactions last, so that the newest and the totals stay on the screen. */
export async function ledgerReport(services: Services, model: PiModel): Promise<string[]> {
	const { host, connector } = services;
	const { modelRegistry } = host.ctx;
	connector.recordCancelled();
	const outlook = await readOutlook(services, model);
	const { snapshot, slot, compactions } = outlook;
	const preparedCost = "result" in slot ? `; it cost ${describeCharges(modelRegistry, chargesOf(slot.result))}` : "";
	return [
		describeVerdict(outlook),
		row("Model", `${modelName(model)} (${model.api})`),
		row("Endpoint", await hostOf(modelRegistry, model)),
		row("Protocol", describeProtocol(snapshot)),
		...rows("Settings", ...describeSettings(layersFor(host.store.layers, model))),
		row("Context", describeContext(snapshot)),
		row("Next request", describeNextRequest(outlook)),
		...rows("Compacted by", ...describeLastCompaction(snapshot.compacted)),
		...rows("Compacts", describeNextCompaction(snapshot), describeUnmetCompactAt(snapshot)),
		...rows("Over a break", snapshot.settings.compactWhenIdle !== false && describeWhenIdle(snapshot)),
		row("Prepared", describePrepared(outlook) + preparedCost),
		...rows("If made now", ...describePlan(outlook)),
		...rows("Other model", await describeCompactionModel(services, snapshot)),
		...rows("Last error", describeLastError(outlook)),
		"",
		...tabulate(compactions),
		row("Total", describeTotal(compactions)),
		...rows("Time saved", describeTimeSaved(compactions)),
		...describeOtherCosts(host.ctx, slot),
	];
}

/** The host alone, since a path or a query can hold a key. */
async function hostOf(modelRegistry: ModelRegistry, model: PiModel): Promise<string> {
	const auth = await modelRegistry.getApiKeyAndHeaders(model);
	return URL.parse((auth.ok && auth.baseUrl) || model.baseUrl)?.host ?? "set by the provider's environment variables";
}

function describeProtocol({ settings, native, leftToOthers }: Snapshot): string {
	if (leftToOthers) return `none, because ${leftToOthers.reason}`;
	if (settings.protocol === "summary") return "summary (set by you)";
	if (native.type === "declined") return `summary${native.reason ? `, because ${native.reason}` : ""}`;
	return `${native.adapter.id} (${settings.protocol === "auto" ? "the best match for this provider" : "set by you"})`;
}

function describeContext({ contextTokens, threshold, autoCompacts }: Snapshot): string {
	const limit = autoCompacts && threshold > 0 ? `; Pi's own threshold is ${tokens(threshold)}` : "";
	return `about ${tokens(contextTokens)} tokens${limit}`;
}

function describeNextRequest({ snapshot: { compacted }, replay }: Outlook): string {
	if (!compacted || !replay) return "the whole conversation, as nothing is compacted yet";
	if (replay.type === "checkpoint") {
		return `the checkpoint${replay.besideSummary ? " and the summary" : ""}, then the recent messages`;
	}
	const summary = compacted.summary === undefined ? "a summary that will be rebuilt" : "the text summary";
	return compacted.checkpoint ? `${summary}, because ${replay.why}` : `${summary}, then the recent messages`;
}

function describeLastCompaction(compacted: Compacted | undefined): string[] {
	if (!compacted) return [];
	const { entry, importedFrom, details } = compacted;
	if (!details) return [importedFrom ?? (entry.fromHook ? "another extension or release" : "Pi")];

	const { checkpoint, fallbackReason, elapsedMs } = details;
	const usage = usageOfCompaction(entry);
	const cached = usage ? `, with ${percent(usage.cacheRead, inputTokens(usage))} of input from the cache` : "";
	return [
		checkpoint
			? `${checkpoint.protocol} on ${checkpoint.model}, with a text summary`
			: `a text summary alone${fallbackReason ? `: ${fallbackReason}` : ""}`,
		`in ${duration(elapsedMs)}${cached}`,
	];
}

/** What a compaction would lack, and what its summary would be made from. */
function describePlan({ snapshot, plan }: Outlook): string[] {
	if (snapshot.leftToOthers || !plan) return [];
	const { native, compactionModel, appender, whyTranscript } = plan;
	if (native.type === "wanted" && native.adapter.summary.kind === "own")
		return ["the summary comes with the checkpoint"];

	const isLacking = native.type === "declined" && snapshot.native.type === "adapter";
	const lack = isLacking ? [`no checkpoint, because ${native.reason}`] : [];
	if (compactionModel.type === "found") {
		return [...lack, `the summary is written by ${modelName(compactionModel.model)}, which has no cache to read`];
	}
	const source = appender ? "the whole conversation from the cache" : `Pi's transcript, because ${whyTranscript}`;
	return [...lack, `the summary reads ${source}`];
}

/** Each setting that is not left to its default, under the file or variable that decides it. */
export function describeSettings(layers: Layer[]): string[] {
	const inForce = Object.keys(DEFAULT_SETTINGS).flatMap((key) => {
		const layer = layers.findLast(({ values }) => key in values);
		return layer ? [{ ...layer, key: key as keyof Settings }] : [];
	});
	const lines = [...Map.groupBy(inForce, ({ source }) => source)].flatMap(([source, settings]) => [
		`from ${source}`,
		...settings.map(
			({ key, values, scope }) => `  ${key} = ${spell(key, values[key])}${scope ? `, for ${scope}` : ""}`,
		),
	]);
	return [...lines, lines.length > 0 ? "all others are defaults" : "all defaults"];
}

function spell(key: keyof Settings, value: Value | undefined): string {
	return JSON.stringify(key === "instructions" ? clip(String(value), INSTRUCTIONS_WIDTH) : value);
}
