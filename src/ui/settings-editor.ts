import type { PiModel } from "../identity/route.ts";
import {
	DEFAULT_SETTINGS,
	type Layer,
	type Layers,
	layersFor,
	type Settings,
	settingsFor,
	type Value,
} from "../settings/settings.ts";
import { type Change, writeSetting } from "../settings/write.ts";

type Place = Omit<Change, "value">;

/** The user's own settings file while the menu is open: what it holds, what outranks it, and changes to it. */
export class SettingsEditor {
	readonly path: string;
	readonly #model: PiModel | undefined;
	/** A copy that follows each change at once, since keys can be pressed faster than the settings reload. */
	readonly #layers: Layers;

	constructor(path: string, layers: Layers, model: PiModel | undefined) {
		this.path = path;
		this.#model = model;
		this.#layers = structuredClone(layers);
	}

	/** The settings that apply to the model in use. */
	get inForce(): Settings {
		return settingsFor(this.#layers, this.#model);
	}

	own({ scope, key }: Place): Value | undefined {
		return this.#layer(scope).values[key];
	}

	/** What applies while the key is not set in this scope. */
	inherited({ scope, key }: Place): { value: Value; isDefault: boolean } {
		const general = scope === undefined ? undefined : this.own({ scope: undefined, key });
		return { value: general ?? DEFAULT_SETTINGS[key], isDefault: general === undefined };
	}

	/** The layer that decides the key for the model in use, if it outranks this scope. */
	override({ scope, key }: Place): Layer | undefined {
		const edited = this.#layer(scope);
		const ranked = layersFor(this.#layers, this.#model);
		return ranked.slice(ranked.indexOf(edited) + 1).findLast(({ values }) => values[key] !== undefined);
	}

	/** It throws, and changes nothing, if the file cannot be written. */
	save(change: Change): void {
		writeSetting(this.path, change);
		const { values } = this.#layer(change.scope);
		if (change.value === undefined) delete values[change.key];
		else Object.assign(values, { [change.key]: change.value });
	}

	#layer(scope: string | undefined): Layer {
		const { files } = this.#layers;
		const found = files.find((layer) => layer.source === this.path && layer.scope === scope);
		const layer = found ?? { source: this.path, scope, values: {} };
		// First, because a project's file outranks the user's.
		if (!found) files.unshift(layer);
		return layer;
	}
}
