import { modelName, type PiModel } from "../identity/route.ts";

export const DEFAULT_SETTINGS = {
	enabled: true,
	protocol: "auto",
	compactionModel: "",
	prepareAhead: true,
	compactAt: false as false | number | string,
	compactWhenIdle: false as false | number | string,
	instructions: "",
	recall: true,
	requestTimeoutMs: 300_000,
	maxRetries: 2,
	replacementTokenBudget: 64_000,
	notify: false,
	notifyOnFallback: true,
	allowLossyNativeFallback: false,
};

export type Settings = typeof DEFAULT_SETTINGS;

export type Value = Settings[keyof Settings];

export interface Layer {
	/** The file or variable it came from. */
	source: string;
	/** A key of `providers`. Without one it applies everywhere. */
	scope?: string;
	values: Partial<Settings>;
}

export interface Layers {
	files: Layer[];
	environment: Layer[];
}

/** The layers that apply to a model, weakest first: the narrower scope wins, then the project, and the environment last. */
export function layersFor({ files, environment }: Layers, model: PiModel | undefined): Layer[] {
	const scopes = model ? [undefined, model.provider, modelName(model)] : [undefined];
	return [...scopes.flatMap((scope) => files.filter((layer) => layer.scope === scope)), ...environment];
}

export function settingsFor(layers: Layers, model: PiModel | undefined): Settings {
	return Object.assign({ ...DEFAULT_SETTINGS }, ...layersFor(layers, model).map((layer) => layer.values));
}

export function makesCompactions({ enabled, protocol }: Settings): boolean {
	return enabled && protocol !== "none";
}
