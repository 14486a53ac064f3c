import {
	DynamicBorder,
	type ExtensionCommandContext,
	ExtensionInputComponent,
	ExtensionSelectorComponent,
	getSettingsListTheme,
} from "@earendil-works/pi-coding-agent";
import { type Component, Container, type SettingItem, SettingsList, Text } from "@earendil-works/pi-tui";
import { describe } from "../failure.ts";
import type { PiModel } from "../identity/route.ts";
import { userSettingsPath } from "../settings/config-files.ts";
import { findProblem } from "../settings/file.ts";
import { KEYS, PROTOCOL_MODES } from "../settings/schema.ts";
import { DEFAULT_SETTINGS, type Layers, layersFor, type Settings } from "../settings/settings.ts";
import { type Change, readForEditing, writeSetting } from "../settings/write.ts";

export interface SettingsStore {
	readonly layers: Layers;
	reload(): Promise<void>;
	protocols(): Promise<string[]>;
}

const NAMES = Object.keys(KEYS) as (keyof Settings)[];
const SCOPE_ROW = "change for";
const ALL_PROVIDERS = "all providers";
const UNSET = "not set";
/** As in Pi's own settings, so that the menu fits a terminal of 24 rows. */
const VISIBLE_ROWS = 10;

/** Lets the user change their own settings file. Returns the lines to show afterwards. */
export async function settingsMenu(ctx: ExtensionCommandContext, store: SettingsStore): Promise<string[]> {
	const path = userSettingsPath();
	if (ctx.mode !== "tui") return [`The menu needs Pi's terminal UI. Your settings file is ${path}`];
	try {
		readForEditing(path);
	} catch (error) {
		return [`Mend ${path} first: ${describe(error)}.`];
	}
	// The file may have been edited since Pi started.
	await store.reload();
	const editor = new SettingsEditor(store, path, ctx.model, await store.protocols());

	await ctx.ui.custom<void>((tui, theme, _keybindings, close) => {
		const outcome = new Text("", 2, 0);
		const items = editor.items();
		const onChange = async (id: string, text: string): Promise<void> => {
			outcome.setText(await editor.choose(id, text));
			for (const [index, item] of editor.items().entries()) Object.assign(items[index] ?? {}, item);
			tui.requestRender();
		};
		const list = new SettingsList(items, VISIBLE_ROWS, getSettingsListTheme(), onChange, () => close());
		const border = new DynamicBorder((text) => theme.fg("border", text));
		const title = new Text(theme.fg("accent", theme.bold("provider-compaction settings")), 2, 0);
		const menu = new Container();
		for (const child of [border, title, list, outcome, border]) menu.addChild(child);
		return Object.assign(menu, { capturesViewportInput: true, handleInput: (data: string) => list.handleInput(data) });
	});
	return editor.finish();
}

/** The menu's rows, and what choosing a value does. */
class SettingsEditor {
	readonly #store: SettingsStore;
	readonly #path: string;
	readonly #model: PiModel | undefined;
	readonly #protocols: string[];
	/** The last word on each key that was saved, by scope. */
	readonly #saved = new Map<string, string>();
	#scope: string | undefined;
	/** Keys can be pressed faster than settings reload. */
	#queue: Promise<unknown> = Promise.resolve();

	constructor(store: SettingsStore, path: string, model: PiModel | undefined, protocols: string[]) {
		this.#store = store;
		this.#path = path;
		this.#model = model;
		this.#protocols = protocols;
	}

	items(): SettingItem[] {
		const scope: SettingItem = {
			id: SCOPE_ROW,
			label: SCOPE_ROW,
			description: "Whether the rows below are for every provider or only this one. A change is saved at once.",
			currentValue: this.#scope ?? ALL_PROVIDERS,
			values: this.#model ? [ALL_PROVIDERS, this.#model.provider] : [ALL_PROVIDERS],
		};
		return [scope, ...NAMES.map((key) => this.#item(key))];
	}

	/** Resolves with a sentence on what came of it. */
	async choose(id: string, text: string): Promise<string> {
		const key = NAMES.find((name) => name === id);
		if (!key) {
			this.#scope = text === ALL_PROVIDERS ? undefined : text;
			return "";
		}
		const change = { scope: this.#scope, key, value: parseValue(key, text.trim()) };
		const saving = this.#queue.then(() => this.#save(change)).catch((error) => `Not saved: ${describe(error)}.`);
		this.#queue = saving;
		return saving;
	}

	async finish(): Promise<string[]> {
		await this.#queue;
		return this.#saved.size > 0 ? [`Saved in ${this.#path}`, ...this.#saved.values()] : [];
	}

	#item(key: keyof Settings): SettingItem {
		const valueIn = (scope: string | undefined): unknown =>
			this.#store.layers.files.find((layer) => layer.source === this.#path && layer.scope === scope)?.values[key];
		const own = valueIn(this.#scope);
		const inherited = (this.#scope && valueIn(undefined)) ?? DEFAULT_SETTINGS[key];
		const unset = inherited === "" ? UNSET : `${UNSET} (${inherited})`;
		const { description, allowed } = KEYS[key];
		const item = {
			id: key,
			label: key,
			description: description + this.#overrideNote(this.#scope, key),
			currentValue: own === undefined ? unset : String(own),
		};
		if (typeof DEFAULT_SETTINGS[key] === "boolean" && key !== "compactAt") {
			return { ...item, values: [unset, String(!inherited), String(inherited)] };
		}
		const submenu = (_current: string, done: (text?: string) => void): Component =>
			key === "protocol"
				? new ExtensionSelectorComponent(key, [unset, ...PROTOCOL_MODES, ...this.#protocols], done, () => done())
				: new ExtensionInputComponent(`${key}: ${allowed}. Leave it empty to unset it.`, undefined, done, () => done());
		return { ...item, submenu };
	}

	async #save(change: Change): Promise<string> {
		const { scope, key, value } = change;
		const problem = value !== undefined && (await findProblem(key, value, async () => this.#protocols));
		if (problem) throw new Error(`${key} ${problem}`);
		writeSetting(this.#path, change);
		await this.#store.reload();
		const outcome = `${key} is ${JSON.stringify(value) ?? UNSET} for ${scope ?? ALL_PROVIDERS}.`;
		// While the menu is open, the row's description names an override.
		this.#saved.set(`${scope} ${key}`, outcome + this.#overrideNote(scope, key));
		return `Saved: ${outcome}`;
	}

	/** Names what decides the key for the current model, if that outranks the scope that is being edited. */
	#overrideNote(scope: string | undefined, key: keyof Settings): string {
		const { files, environment } = this.#store.layers;
		const edited = { source: this.#path, scope, values: {} };
		const others = files.filter((layer) => layer.source !== this.#path || layer.scope !== scope);
		const ranked = layersFor({ files: [edited, ...others], environment }, this.#model);
		const winner = ranked.slice(ranked.indexOf(edited)).findLast((layer) => key in layer.values);
		if (!winner) return "";
		const source = winner.source === this.#path ? "your file" : winner.source;
		const where = winner.scope === undefined ? source : `"providers.${winner.scope}" in ${source}`;
		return ` Here ${where} overrides it with ${JSON.stringify(winner.values[key])}.`;
	}
}

function parseValue(key: keyof Settings, text: string): unknown {
	if (text === "" || text.startsWith(UNSET)) return undefined;
	const isLiteral = typeof DEFAULT_SETTINGS[key] !== "string" && /^(true|false|0|[1-9]\d*)$/.test(text);
	return isLiteral ? JSON.parse(text) : text;
}
