import type { Host } from "../core/host/host.ts";
import type { Owners } from "../core/owners.ts";
import { whyNotAhead } from "../core/policy/decide.ts";
import type { SlotState, Snapshot } from "../core/policy/snapshot.ts";
import { takeSnapshot } from "../core/snapshot.ts";
import { modelName, type PiModel } from "../identity/route.ts";
import { DEFAULT_SETTINGS, layersFor, type Settings } from "../settings/settings.ts";
import type { Compacted } from "../storage/compacted.ts";
import { money, NO_NATIVE, row, seconds, tokens } from "./format.ts";

export async function statusReport(owners: Owners): Promise<string[]> {
	const { host, slot } = owners;
	const { model } = host.ctx;
	if (!model) return ["No model is selected."];
	const snapshot = await takeSnapshot(owners, model);
	return [
		"status",
		row("Route", `${modelName(model)} (${model.api})`),
		row("Endpoint", await hostOf(host, model)),
		row("Protocol", describeChoice(snapshot)),
		row("Next request", await describeNextRequest(owners, snapshot)),
		...describeLastCompaction(snapshot.compacted),
		row("Prepared", describePrepared(slot.state, snapshot)),
		...describeSettings(host, model),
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

async function describeNextRequest({ replayer }: Owners, { compacted, model }: Snapshot): Promise<string> {
	if (!compacted) return "the whole conversation, as nothing is compacted yet";
	const replay = await replayer.resolve(compacted, model);
	if (replay.type === "checkpoint")
		return `the checkpoint${replay.besideSummary ? " and the summary" : ""}, then the recent messages`;
	return `${compacted.summary === undefined ? "a summary that will be rebuilt" : "the text summary"}, because ${replay.why}`;
}

function describeLastCompaction(compacted: Compacted | undefined): string[] {
	if (!compacted) return [];
	const { entry, importedFrom, details } = compacted;
	if (!details) return [row("Compacted by", importedFrom ?? (entry.fromHook ? "another extension or release" : "Pi"))];

	const { checkpoint, fallbackReason, tokensAfter, elapsedMs, waitedMs } = details;
	const usages = [details.nativeUsage, details.portableUsage].filter((usage) => usage !== undefined);
	const sum = (part: (usage: (typeof usages)[number]) => number): number =>
		usages.reduce((total, usage) => total + part(usage), 0);
	const cachedShare =
		sum((usage) => usage.cacheRead) / (sum((usage) => usage.input + usage.cacheRead + usage.cacheWrite) || 1);
	const form = checkpoint
		? `${checkpoint.protocol} on ${checkpoint.model}, with a text summary`
		: `a text summary alone${fallbackReason ? `: ${fallbackReason}` : ""}`;
	return [
		row("Compacted by", form),
		row("Size", `${tokens(entry.tokensBefore)} tokens before, ${tokens(tokensAfter)} after (estimates)`),
		row("Time", `${seconds(elapsedMs)}, of which you waited ${seconds(Math.min(waitedMs, elapsedMs))}`),
		row(
			"Cost",
			`${money(sum((usage) => usage.cost.total))}, with ${Math.round(cachedShare * 100)}% of input from the cache`,
		),
	];
}

function describePrepared({ type }: SlotState, snapshot: Snapshot): string {
	if (type === "running") return "the next compaction is being made";
	if (type === "failed") return "it failed, so the next compaction starts afresh";
	if (type !== "empty") return "the next compaction is ready";
	const reason = whyNotAhead(snapshot);
	return reason ? `nothing ahead of time, because ${reason}` : "nothing yet";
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
	lines.push(lines.length > 0 ? "all others are defaults" : "all defaults");
	return lines.map((line, index) => row(index === 0 ? "Settings" : "", line));
}
