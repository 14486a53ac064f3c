import type { Host } from "../core/pi/host.ts";
import { whyNotAhead } from "../core/policy/decide.ts";
import { startingPoint } from "../core/policy/forecast.ts";
import type { Snapshot } from "../core/policy/snapshot.ts";
import type { Services } from "../core/services.ts";
import { takeSnapshot } from "../core/take-snapshot.ts";
import { modelName, type PiModel } from "../identity/route.ts";
import { compactAtTokens } from "../settings/compact-at.ts";
import { DEFAULT_SETTINGS, layersFor, type Settings } from "../settings/settings.ts";
import type { Compacted } from "../storage/compacted.ts";
import { inputTokens } from "../tokens.ts";
import { chargesOf, describeCharges, usageOfCompaction } from "./charges.ts";
import { duration, NO_NATIVE, percent, row, rows, tokens } from "./format.ts";
import { describeCompactions, describeOtherCosts } from "./ledger.ts";
import { describeCompactionModel, describeNextSummary, NOTHING_AHEAD } from "./outlook.ts";

export async function statusReport(services: Services): Promise<string[]> {
	const { host, slot, connector } = services;
	const { model } = host.ctx;
	if (!model) return ["No model is selected."];
	connector.recordCancelled();
	const snapshot = await takeSnapshot(services, model);
	return [
		"status",
		// The table can be longer than the screen, so it comes first and leaves the rest in view.
		...describeCompactions(host.ctx),
		row("Route", `${modelName(model)} (${model.api})`),
		row("Endpoint", await hostOf(host, model)),
		row("Protocol", describeChoice(snapshot)),
		row("Next request", await describeNextRequest(services, snapshot)),
		...rows("Compacted by", describeLastCompaction(snapshot.compacted)),
		...rows("Threshold", describeThreshold(snapshot)),
		...rows("Next summary", describeNextSummary(snapshot)),
		...rows("Other model", await describeCompactionModel(services, snapshot)),
		row("Prepared", describePrepared(services, snapshot)),
		...describeOtherCosts(host.ctx, slot.state),
		...rows("Settings", describeSettings(host, model)),
	];
}

/** The host alone, since a path or a query can hold a key. */
async function hostOf({ ctx }: Host, model: PiModel): Promise<string> {
	const auth = await ctx.modelRegistry.getApiKeyAndHeaders(model);
	return URL.parse((auth.ok && auth.baseUrl) || model.baseUrl)?.host ?? "set by the provider's environment variables";
}

function describeChoice({ settings, native, leftToOthers }: Snapshot): string {
	if (settings.protocol === "none") return 'none, because "protocol" is "none"';
	if (!settings.enabled) return 'none, because "enabled" is false';
	if (leftToOthers) return `none, because ${leftToOthers.reason}`;
	if (settings.protocol === "summary") return "summary (set by you)";
	if (native.type === "declined") return `summary, because ${native.reason ?? NO_NATIVE}`;
	return `${native.adapter.id} (${settings.protocol === "auto" ? "the best match for this route" : "set by you"})`;
}

async function describeNextRequest({ replayer }: Services, { compacted, model }: Snapshot): Promise<string> {
	if (!compacted) return "the whole conversation, as nothing is compacted yet";
	const replay = await replayer.resolve(compacted, model);
	if (replay.type === "checkpoint")
		return `the checkpoint${replay.besideSummary ? " and the summary" : ""}, then the recent messages`;
	return `${compacted.summary === undefined ? "a summary that will be rebuilt" : "the text summary"}, because ${replay.why}`;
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

function describeThreshold(snapshot: Snapshot): string[] {
	const { autoCompacts, threshold, compactAt, contextTokens, settings } = snapshot;
	const obstacle = settings.compactAt === false ? undefined : whyNotCompactAt(snapshot);
	const isEarly = compactAt !== undefined && !obstacle;
	const limit = isEarly ? `${tokens(compactAt)} tokens ("compactAt")` : `${tokens(threshold)} tokens (Pi's)`;
	return [
		`${autoCompacts ? limit : "none"}, and the context holds about ${tokens(contextTokens)}`,
		...(obstacle ? [`"compactAt" cannot apply, because ${obstacle}`] : []),
	];
}

function whyNotCompactAt(snapshot: Snapshot): string | undefined {
	const { compactAt, settings, model, threshold } = snapshot;
	if (compactAt !== undefined) return whyNotAhead(snapshot);
	const wanted = compactAtTokens(settings.compactAt, model.contextWindow) ?? 0;
	return wanted >= threshold ? "it is not below Pi's threshold" : "it leaves no room for work";
}

function describePrepared({ host, slot: { state } }: Services, snapshot: Snapshot): string {
	if (state.type === "running") return "the next compaction is being made";
	if (state.type === "failed") return `it failed (${state.reason}), so the next compaction starts afresh`;
	if (state.type !== "empty")
		return `the next compaction is ready, and took ${describeCharges(host.ctx, chargesOf(state.result))}`;
	const reason = whyNotAhead(snapshot);
	if (reason) return `${NOTHING_AHEAD} ${reason}`;
	const start = startingPoint(snapshot);
	return snapshot.contextTokens < start ? `nothing until about ${tokens(start)} tokens` : "nothing yet";
}

function describeSettings({ store }: Host, model: PiModel): string[] {
	const layers = layersFor(store.layers, model);
	const inForce = Object.keys(DEFAULT_SETTINGS).flatMap((key) => {
		const layer = layers.findLast(({ values }) => key in values);
		return layer ? [{ ...layer, key: key as keyof Settings }] : [];
	});
	const lines = [...Map.groupBy(inForce, ({ source }) => source)].flatMap(([source, settings]) => [
		`from ${source}`,
		...settings.map(
			({ key, values, scope }) => `  ${key} = ${JSON.stringify(values[key])}${scope ? `, for ${scope}` : ""}`,
		),
	]);
	return [...lines, lines.length > 0 ? "all others are defaults" : "all defaults"];
}
