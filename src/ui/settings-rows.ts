import { getPromptCacheTtlMs } from "@earendil-works/pi-ai";
import type { Route } from "../contract.ts";
import type { Registry } from "../core/registry/registry.ts";
import { isSameBackend, type PiModel } from "../identity/route.ts";
import { cacheLifetimeMs } from "../protocols/responses.ts";
import { compactAtTokens, leastCompactAt } from "../settings/compact-at.ts";
import { RANGES } from "../settings/keys.ts";
import { makesCompactions, type Settings } from "../settings/settings.ts";
import { tokens } from "./format.ts";
import {
	describePrices,
	type Field,
	INSTRUCTIONS,
	modelField,
	numberField,
	protocolField,
	type SizeLimits,
	SWITCH,
	sizeField,
	whyUselessModel,
	whyUselessSize,
} from "./settings-fields.ts";

/** What decides which values are of use in this session. */
export interface Setup {
	/** `undefined` until the user has a model. */
	inUse: { model: PiModel; route: Route } | undefined;
	/** 0 if it is unknown. */
	contextWindow: number;
	piCompaction: { enabled: boolean; reserveTokens: number; keepRecentTokens: number };
	models: PiModel[];
	registry: Pick<Registry, "ids" | "forCompacting">;
}

export interface Row {
	label: string;
	help: string;
	field: Field;
	/** Why the setting does nothing at present. */
	obstacle?: string;
	/** Its choices would break other providers, so it is always saved for this one. */
	isPerProvider?: boolean;
}

/** The menu's rows, in order. */
export function settingsRows(setup: Setup, settings: Settings): Record<keyof Settings, Row> {
	return {
		...sizeRows(setup, settings),
		compactionModel: modelRow(setup, settings),
		instructions: {
			label: "Instructions",
			help: "What every compaction should keep or leave out. Text after /compact is added to it.",
			field: INSTRUCTIONS,
		},
		notify: {
			label: "Report each compaction",
			help: "One line with the size before and after, the wait and the cost.",
			field: SWITCH,
		},
		prepareAhead: {
			label: "Prepare in the background",
			help: "Spares you the wait. Off, it compacts when Pi alone would, and you wait.",
			field: SWITCH,
		},
		recall: {
			label: "Let the model search history",
			help: "After a compaction, the model gets a tool to look up the messages that it no longer sees.",
			field: SWITCH,
		},
		enabled: {
			label: "Compact with this extension",
			help: "Off, Pi makes all new compactions. Earlier ones stay in use.",
			field: SWITCH,
		},
		protocol: protocolRow(setup),
		replacementTokenBudget: {
			label: "Prompts kept with a checkpoint",
			help: "How much of what you typed stays word for word beside the provider's compacted form of the conversation.",
			field: numberField({
				range: RANGES.replacementTokenBudget,
				unit: { name: "token", size: 1 },
				usual: [0, 16_000, 32_000, 64_000],
			}),
		},
		requestTimeoutMs: {
			label: "Time limit",
			help: "How long to wait for the provider's own compaction. If you set it, it limits the text summary too.",
			field: numberField({
				range: RANGES.requestTimeoutMs,
				unit: { name: "second", size: 1000 },
				usual: [60, 120, 300, 600, 1800],
			}),
		},
		maxRetries: {
			label: "Retry a failed request",
			help: "How often to repeat a request after a temporary error, such as a rate limit.",
			field: numberField({ range: RANGES.maxRetries, unit: { name: "time", size: 1 }, usual: [0, 1, 2, 3, 5] }),
		},
		notifyOnFallback: {
			label: "Warn about fallbacks",
			help: "Says once in a session when a compaction had to use a simpler method, and why.",
			field: SWITCH,
		},
		allowLossyNativeFallback: {
			label: "Drop unreadable history",
			help: "Compact even if another extension saved history in a form that cannot be read here. The model loses it.",
			field: SWITCH,
		},
	};
}

function sizeRows(setup: Setup, settings: Settings): Record<"compactAt" | "compactWhenIdle", Row> {
	const { contextWindow, piCompaction, inUse } = setup;
	const threshold = contextWindow ? contextWindow - piCompaction.reserveTokens : Infinity;
	const least = leastCompactAt(piCompaction.keepRecentTokens);
	const underPi: SizeLimits = { contextWindow, least, ceiling: { tokens: threshold, cause: "Pi already compacts" } };

	const compactAt = compactAtTokens(settings.compactAt, contextWindow) ?? Infinity;
	const sooner = { tokens: compactAt, cause: '"Compact sooner" already compacts' };
	const underBoth = compactAt >= least && compactAt < threshold ? { ...underPi, ceiling: sooner } : underPi;

	const obstacle = (value: Settings["compactAt"], limits: SizeLimits): string | undefined => {
		if (!piCompaction.enabled) return "auto-compact is off in Pi's /settings";
		if (!makesCompactions(settings)) return "this extension is turned off";
		if (value !== false) return whyUselessSize(String(value), limits);
		return least < limits.ceiling.tokens ? undefined : whyUselessSize(String(least), limits);
	};
	const isLifetimeKnown =
		!inUse || (getPromptCacheTtlMs(inUse.model, {}) ?? cacheLifetimeMs(inUse.route)) !== undefined;
	const alone = contextWindow ? ` Pi alone waits for ${tokens(threshold)} tokens.` : "";
	return {
		compactAt: {
			label: "Compact sooner",
			help: `Saves money on each request, but each compaction forgets something.${alone}`,
			field: sizeField("at", underPi),
			obstacle: obstacle(settings.compactAt, underPi),
		},
		compactWhenIdle: {
			label: "Compact over a break",
			help: "Saves money when you come back, by compacting before the provider's cache expires. You keep the whole window while you work.",
			field: sizeField("above", underBoth),
			obstacle: isLifetimeKnown
				? obstacle(settings.compactWhenIdle, underBoth)
				: "it is not known how long this model's cache lasts",
		},
	};
}

function modelRow({ inUse, models }: Setup, settings: Settings): Row {
	const candidates = models.filter(
		(model) => inUse && isSameBackend(model, inUse.model) && model.id !== inUse.model.id,
	);
	const name = settings.compactionModel.trim();
	const prices = inUse?.model.cost.input ? ` Yours costs ${describePrices(inUse.model)}, per million tokens.` : "";
	return {
		label: "Model that compacts",
		help: `Another model cannot read the cache, so it saves money only if it is much cheaper.${prices}`,
		field: modelField(candidates),
		obstacle: name ? whyUselessModel(name, candidates) : undefined,
		isPerProvider: true,
	};
}

function protocolRow({ inUse, registry }: Setup): Row {
	const adapterFor = (protocol: string): string | undefined => {
		const choice = inUse && registry.forCompacting(inUse.route, protocol);
		return choice?.type === "adapter" ? choice.adapter.id : undefined;
	};
	return {
		label: "Checkpoint protocol",
		help: "How to ask the provider for a checkpoint, its own compacted form of the conversation. You get a text summary either way.",
		field: protocolField(registry.ids.filter(adapterFor), adapterFor("auto")),
		isPerProvider: true,
	};
}
