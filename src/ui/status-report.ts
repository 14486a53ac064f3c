import { UNUSED_USAGE } from "../core/job/job.ts";
import { chooseAdapter } from "../core/plan/plan.ts";
import type { Choice } from "../core/registry.ts";
import { resolveReplay } from "../core/replay/replay.ts";
import type { Session } from "../core/session.ts";
import { modelName, type PiModel } from "../identity/route.ts";
import { DEFAULT_SETTINGS, layersFor, type Settings } from "../settings/settings.ts";
import { readBranch } from "../storage/branch.ts";
import { type Compacted, readCompacted } from "../storage/compacted.ts";
import { readDetails } from "../storage/details.ts";
import { money, row, seconds, tokens } from "./format.ts";

export async function statusReport(session: Session): Promise<string[]> {
	const { model, sessionManager } = session.ctx;
	if (!model) return ["No model is selected."];
	const compacted = readCompacted(readBranch(sessionManager));
	const unused = sessionManager
		.getEntries()
		.reduce(
			(sum, entry) => sum + (entry.type === "usage" && entry.kind === UNUSED_USAGE ? entry.usage.cost.total : 0),
			0,
		);
	return [
		"status",
		row("Route", `${modelName(model)} (${model.api})`),
		row("Endpoint", await hostOf(session, model)),
		row("Protocol", describeChoice(session, await chooseAdapter(session, { model }))),
		row("Next request", await describeNextRequest(session, compacted, model)),
		...describeLastCompaction(compacted),
		...(session.prepared ? [row("Prepared", describePrepared(session.prepared))] : []),
		row("Unused work", money(unused)),
		...describeSettings(session, model),
	];
}

/** The host alone, since a path or a query can hold a key. */
async function hostOf({ ctx }: Session, model: PiModel): Promise<string> {
	const auth = await ctx.modelRegistry.getApiKeyAndHeaders(model);
	return URL.parse((auth.ok && auth.baseUrl) || model.baseUrl)?.host ?? "set by the provider's environment variables";
}

function describeChoice({ settings }: Session, choice: Choice): string {
	if ("adapter" in choice) {
		return `${choice.adapter.id} (${settings.protocol === "auto" ? "the best match for this route" : "set by you"})`;
	}
	if (settings.protocol === "none") return 'none, because "protocol" is "none"';
	if (!settings.enabled) return 'none, because "enabled" is false';
	return `none, because ${choice.reason ?? "no adapter claims this route"}`;
}

async function describeNextRequest(
	session: Session,
	compacted: Compacted | undefined,
	model: PiModel,
): Promise<string> {
	if (!compacted) return "the whole conversation, as nothing is compacted yet";
	const replay = await resolveReplay(session, compacted, model);
	if ("adapter" in replay) return "the checkpoint, then the recent messages";
	return `${compacted.summary === undefined ? "a summary that will be rebuilt" : "the text summary"}, because ${replay.why}`;
}

function describeLastCompaction(compacted: Compacted | undefined): string[] {
	if (!compacted) return [];
	const { entry, importedFrom } = compacted;
	const details = readDetails(entry.details);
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

function describePrepared({ isRunning, hasFailed }: NonNullable<Session["prepared"]>): string {
	if (isRunning) return "the next compaction is being made";
	return hasFailed ? "it failed, so the next compaction starts afresh" : "the next compaction is ready";
}

function describeSettings(session: Session, model: PiModel): string[] {
	const layers = layersFor(session.layers, model);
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
