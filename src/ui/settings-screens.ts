import {
	DynamicBorder,
	ExtensionEditorComponent,
	ExtensionInputComponent,
	getSelectListTheme,
	getSettingsListTheme,
	type KeybindingsManager,
	keyHint,
	type Theme,
} from "@earendil-works/pi-coding-agent";
import {
	type Component,
	Container,
	type Focusable,
	isFocusable,
	type SelectItem,
	SelectList,
	type SettingItem,
	SettingsList,
	Spacer,
	Text,
	type TUI,
} from "@earendil-works/pi-tui";
import { printable, printableLine } from "../printable.ts";

/** With the longest help text and Pi's footer, this many fill a terminal of 24 rows. */
const VISIBLE_ROWS = 8;
const LABEL_COLUMNS = { minPrimaryColumnWidth: 12, maxPrimaryColumnWidth: 40 };

interface Terminal {
	tui: TUI;
	theme: Theme;
	keybindings: KeybindingsManager;
	externalEditor: string;
}

interface Page {
	title: string;
	help: string;
	onCancel(): void;
}

export interface Option {
	label: string;
	description?: string;
	onSelect(): void;
}

export interface Overview {
	title: string;
	rows: { label: string; value: string; help: string }[];
	/** What came of the last change. */
	outcome: { text: string; isError: boolean } | undefined;
	selected: number;
	onSelect(index: number): void;
	onCancel(): void;
}

/**
 * One component that shows the menu's screens in turn. With Pi's separate dialogs, a key pressed between two of them
 * would reach the prompt.
 */
export class Screens extends Container implements Focusable {
	readonly capturesViewportInput = true;
	readonly #terminal: Terminal;
	#active: Component | undefined;
	#isFocused = false;

	constructor(terminal: Terminal) {
		super();
		this.#terminal = terminal;
	}

	get focused(): boolean {
		return this.#isFocused;
	}

	set focused(isFocused: boolean) {
		this.#isFocused = isFocused;
		if (this.#active && isFocusable(this.#active)) this.#active.focused = isFocused;
	}

	handleInput(data: string): void {
		this.#active?.handleInput?.(data);
	}

	showOverview({ title, rows, outcome, selected, onSelect, onCancel }: Overview): void {
		const items = rows.map(({ label, value, help }, index): SettingItem => {
			const currentValue = printableLine(value);
			return { id: String(index), label, description: printableLine(help), currentValue, values: [currentValue] };
		});
		const list = new SettingsList(items, VISIBLE_ROWS, getSettingsListTheme(), (id) => onSelect(Number(id)), onCancel);
		list.selectItem(String(selected));
		const footer = outcome ? [this.#text(outcome.isError ? "error" : "success", outcome.text)] : [];
		this.#show(list, this.#framed(title, list, ...footer));
	}

	showOptions({ title, help, onCancel }: Page, options: Option[], selected: number): void {
		const items = options.map(
			({ label, description }, index): SelectItem => ({
				value: String(index),
				label: printableLine(label),
				description: description && printableLine(description),
			}),
		);
		const list = new SelectList(items, VISIBLE_ROWS, getSelectListTheme(), LABEL_COLUMNS);
		list.setSelectedIndex(selected);
		list.onSelect = ({ value }) => options[Number(value)]?.onSelect();
		list.onCancel = onCancel;
		const keys = new Text(`${keyHint("tui.select.confirm", "choose")}  ${keyHint("tui.select.cancel", "back")}`, 2, 0);
		this.#show(list, this.#framed(title, this.#text("muted", help), new Spacer(1), list, new Spacer(1), keys));
	}

	showInput(
		page: Page & { text: string; refusal?: string; isMultiline: boolean },
		onSubmit: (text: string) => void,
	): void {
		const { tui, theme, keybindings, externalEditor } = this.#terminal;
		const { title, help, refusal, isMultiline, onCancel } = page;
		const description = refusal ? theme.fg("error", printableLine(refusal)) : printableLine(help);
		const text = isMultiline ? printable(page.text) : printableLine(page.text);
		const input = isMultiline
			? new ExtensionEditorComponent(tui, keybindings, title, text, onSubmit, onCancel, { description }, externalEditor)
			: new ExtensionInputComponent(title, undefined, onSubmit, onCancel, { description, initialValue: text });
		this.#show(input, [input]);
	}

	#framed(title: string, ...body: Component[]): Component[] {
		const border = new DynamicBorder((text) => this.#terminal.theme.fg("border", text));
		return [border, this.#text("accent", title), ...body, border];
	}

	#text(colour: Parameters<Theme["fg"]>[0], text: string): Text {
		return new Text(this.#terminal.theme.fg(colour, printableLine(text)), 2, 0);
	}

	#show(active: Component, children: Component[]): void {
		this.clear();
		for (const child of children) this.addChild(child);
		this.#active = active;
		this.focused = this.#isFocused;
		this.#terminal.tui.requestRender();
	}
}
