import { describe } from "../failure.ts";
import { printableLine } from "../printable.ts";
import type { Settings, Value } from "../settings/settings.ts";
import { clip } from "./layout.ts";
import type { SettingsEditor } from "./settings-editor.ts";
import type { Choice, Field, Typing } from "./settings-fields.ts";
import { type Row, type Setup, settingsRows } from "./settings-rows.ts";
import type { Option, Overview, Screens } from "./settings-screens.ts";

const ALL_PROVIDERS = "all providers";
/** The row that switches the scope comes after those for `compactAt` and `compactWhenIdle`. */
const SCOPE_ROW = 2;
/** What is left beside the labels in 80 columns. */
const VALUE_COLUMNS = 42;

/** A row, and where in the file its value goes. */
type Setting = Row & { key: keyof Settings; scope: string | undefined };

/** What each key press in the menu leads to. */
export class SettingsDialog {
	readonly #screens: Screens;
	readonly #editor: SettingsEditor;
	readonly #setup: Setup;
	readonly #close: (changes: string[]) => void;
	/** The last change to each key in each scope, in words. */
	readonly #changes = new Map<string, string>();
	#scope: string | undefined;
	#selected = 0;

	constructor(screens: Screens, editor: SettingsEditor, setup: Setup, close: (changes: string[]) => void) {
		this.#screens = screens;
		this.#editor = editor;
		this.#setup = setup;
		this.#close = close;
	}

	showOverview(outcome?: Overview["outcome"]): void {
		const rows = this.#settings()
			.map((setting) => ({
				label: setting.label,
				value: this.#describeValue(setting),
				help: this.#help(setting),
				open: () => this.#open(setting),
			}))
			.toSpliced(SCOPE_ROW, 0, {
				label: "Settings shown are for",
				value: this.#scope ?? ALL_PROVIDERS,
				help: "Switch between the settings for all providers and those for this one only, which override them.",
				open: () => this.#switchScope(),
			});
		this.#screens.showOverview({
			title: `Compaction settings for ${this.#scope ?? ALL_PROVIDERS}. Each change is saved at once.`,
			rows,
			outcome,
			selected: this.#selected,
			onSelect: (index) => {
				this.#selected = index;
				rows[index]?.open();
			},
			onCancel: () => this.#close([...this.#changes.values()]),
		});
	}

	get #provider(): string | undefined {
		return this.#setup.inUse?.model.provider;
	}

	#settings(): Setting[] {
		return Object.entries(settingsRows(this.#setup, this.#editor.inForce)).map(([key, row]) => ({
			...row,
			key: key as keyof Settings,
			scope: row.isPerProvider ? this.#provider : this.#scope,
		}));
	}

	#switchScope(): void {
		this.#scope = this.#scope === undefined ? this.#provider : undefined;
		this.showOverview();
	}

	#open(setting: Setting): void {
		const { field } = setting;
		if (field.type === "list") this.#showOptions(setting, field);
		else if (field.type === "text") this.#showInput(setting, field, () => this.showOverview());
		else this.#choose(setting, this.#nextOfSwitch(setting));
	}

	/**
	 * A switch cycles through three states: the opposite of the inherited value, the inherited value set explicitly
	 * (which matters for some keys), and unset.
	 */
	#nextOfSwitch(setting: Setting): boolean | undefined {
		const own = this.#editor.own(setting);
		const { value: inherited } = this.#editor.inherited(setting);
		return own === inherited ? undefined : !(own ?? inherited);
	}

	#showOptions(setting: Setting, { choices, other, show }: Extract<Field, { type: "list" }>): void {
		const own = this.#editor.own(setting);
		const inherited = this.#editor.inherited(setting).value;
		const choiceOf = (value: Value): Choice | undefined => choices.find((choice) => show(choice.value) === show(value));
		const offered = choices.filter((choice) => choice !== choiceOf(inherited));
		const present = own === undefined ? undefined : (choiceOf(own) ?? { value: own });
		if (present && !offered.includes(present)) offered.unshift(present);
		const options: Option[] = [
			{
				label: this.#describeInherited(setting),
				description: choiceOf(inherited)?.description,
				onSelect: () => this.#choose(setting, undefined),
			},
			...offered.map((choice) => ({
				label: show(choice.value),
				description: choice.description,
				onSelect: () => this.#choose(setting, choice === present ? own : choice.value),
			})),
		];
		if (other) {
			const back = (): void => this.#open(setting);
			options.push({ label: `${other.label}…`, onSelect: () => this.#showInput(setting, other, back) });
		}
		const page = { title: this.#title(setting), help: this.#help(setting), onCancel: () => this.showOverview() };
		this.#screens.showOptions(page, options, present ? offered.indexOf(present) + 1 : 0);
	}

	/** A text that is refused stays in view to be corrected. An empty one unsets the key. */
	#showInput(setting: Setting, typing: Typing, onCancel: () => void): void {
		const isMultiline = setting.field.type === "text";
		const help = `${isMultiline ? `${setting.help} ` : ""}${typing.hint} Leave it empty to unset it.`;
		const ask = (text: string, refusal?: string): void =>
			this.#screens.showInput({ title: this.#title(setting), help, text, refusal, isMultiline, onCancel }, (typed) => {
				try {
					this.#save(setting, typed.trim() ? typing.read(typed.trim()) : undefined);
				} catch (error) {
					ask(typed, `Not saved: ${describe(error)}.`);
				}
			});
		ask(typing.write(this.#editor.own(setting) ?? this.#editor.inherited(setting).value));
	}

	#choose(setting: Setting, value: Value | undefined): void {
		try {
			this.#save(setting, value);
		} catch (error) {
			this.showOverview({ text: `Not saved: ${describe(error)}.`, isError: true });
		}
	}

	#save(setting: Setting, value: Value | undefined): void {
		const { key, scope } = setting;
		const isChange = value !== this.#editor.own(setting);
		// Saved even if nothing changes, because an invalid value counts as unset but should still leave the file.
		this.#editor.save({ key, scope, value });
		if (!isChange) {
			this.showOverview();
			return;
		}
		// The row is built again, since its obstacle can depend on the new value.
		const saved = this.#settings().find((other) => other.key === key) ?? setting;
		const change = `${saved.label}: ${this.#describeValue(saved)}, for ${scope ?? ALL_PROVIDERS}.`;
		this.#changes.set(`${scope} ${key}`, change + this.#caveats(saved));
		this.showOverview({ text: `Saved for ${scope ?? ALL_PROVIDERS}.`, isError: false });
	}

	#title({ label, scope }: Setting): string {
		return printableLine(`${label} (for ${scope ?? ALL_PROVIDERS})`);
	}

	#help(setting: Setting): string {
		const only = setting.scope === this.#scope ? "" : ` For ${setting.scope} only.`;
		return `${setting.help}${only}${this.#caveats(setting)} [${setting.key}]`;
	}

	/** Why a value that is set here may not have its effect on the model in use. */
	#caveats(setting: Setting): string {
		const obstacle = setting.obstacle ? ` It does nothing here: ${setting.obstacle}.` : "";
		const override = this.#editor.override(setting);
		const value = override?.values[setting.key];
		if (!override || value === undefined) return obstacle;
		const source = override.source === this.#editor.path ? "your file" : override.source;
		const where = override.scope === undefined ? source : `"providers.${override.scope}" in ${source}`;
		return ` Here ${where} overrides it with ${shorten(setting.field.show(value))}.${obstacle}`;
	}

	#describeValue(setting: Setting): string {
		const own = this.#editor.own(setting);
		return own === undefined ? this.#describeInherited(setting) : shorten(setting.field.show(own));
	}

	#describeInherited(setting: Setting): string {
		const { value, isDefault } = this.#editor.inherited(setting);
		return shorten(setting.field.show(value), isDefault ? " (default)" : " (as for all)");
	}
}

function shorten(text: string, suffix = ""): string {
	return clip(text, VALUE_COLUMNS - suffix.length) + suffix;
}
