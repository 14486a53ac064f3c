import { DynamicBorder, keyHint, rawKeyHint, type Theme } from "@earendil-works/pi-coding-agent";
import {
	type Component,
	getKeybindings,
	matchesKey,
	SelectList,
	TruncatedText,
	type TUI,
	wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import type { Term } from "../recall/query.ts";
import { oneLine } from "../recall/row.ts";
import { highlight } from "./highlight.ts";
import { Pager } from "./pager.ts";

/** The rows taken by Pi's footer and status line, and by the part of the conversation that Pi always shows. */
const PI_ROWS = 6;
/** Two borders, the title and the keys. */
const FRAME_ROWS = 4;
const PREVIEW_ROWS = 4;
const MOST_LISTED = 15;

export type Choice = "read" | "quote" | "back";

export interface Listed {
	/** The two columns of its row. */
	kind: string;
	snippet: string;
	/** What is shown below the list while it is selected. */
	heading: string;
	excerpt: string;
}

interface Surface {
	tui: TUI;
	theme: Theme;
	terms: Term[];
}

/** A list with a row for each hit, above a preview of the selected one. */
export function hitList(
	{ tui, theme, terms }: Surface,
	{ title, hits, selected }: { title: string; hits: Listed[]; selected: number },
	done: (choice: Choice, index: number) => void,
): Component {
	const kindWidth = Math.max(...hits.map(({ kind }) => kind.length));
	const items = hits.map(({ kind, snippet }, index) => ({
		value: String(index),
		label: `${kind.padEnd(kindWidth)}  ${highlight(oneLine(snippet), terms, theme)}`,
	}));
	// The list's counter, a gap and the preview's heading take a row each.
	const height = Math.min(MOST_LISTED, Math.max(1, bodyRows(tui) - PREVIEW_ROWS - 3));
	const accent = (text: string): string => theme.fg("accent", text);
	const muted = (text: string): string => theme.fg("muted", text);
	const colours = {
		selectedPrefix: accent,
		selectedText: accent,
		description: muted,
		scrollInfo: muted,
		noMatch: muted,
	};
	const list = new SelectList(items, height, colours);
	const index = (): number => Number(list.getSelectedItem()?.value);
	list.setSelectedIndex(selected);
	list.onSelect = () => done("read", index());
	list.onCancel = () => done("back", index());

	return {
		capturesViewportInput: true,
		invalidate: () => list.invalidate(),
		handleInput: (key) => (matchesKey(key, "tab") ? done("quote", index()) : list.handleInput(key)),
		render(width) {
			const { heading = "", excerpt = "" } = hits[index()] ?? {};
			const preview = wrapTextWithAnsi(highlight(oneLine(excerpt), terms, theme), width - 2);
			const below = [
				"",
				muted(oneLine(heading)),
				...Array.from({ length: PREVIEW_ROWS }, (_, row) => preview[row] ?? ""),
			];
			const keys = [rawKeyHint("↑↓", "select"), keyHint("tui.select.confirm", "read"), ...exits("close")];
			return frame(theme, width, title, [...list.render(width - 2), ...below], keys);
		},
	};
}

/** One entry, opened at `offset`. */
export function entryPage(
	{ tui, theme, terms }: Surface,
	{ title, text, offset }: { title: string; text: string; offset: number },
	done: (choice: Choice) => void,
): Component {
	const pager = new Pager(text, offset, (line) => highlight(line, terms, theme));
	return {
		capturesViewportInput: true,
		invalidate() {},
		handleInput(key) {
			const keybindings = getKeybindings();
			if (keybindings.matches(key, "tui.select.cancel")) done("back");
			else if (matchesKey(key, "tab")) done("quote");
			else if (keybindings.matches(key, "tui.select.up")) pager.scroll(-1);
			else if (keybindings.matches(key, "tui.select.down")) pager.scroll(1);
			else if (keybindings.matches(key, "tui.select.pageUp")) pager.scroll(-bodyRows(tui));
			else if (keybindings.matches(key, "tui.select.pageDown")) pager.scroll(bodyRows(tui));
			else if (matchesKey(key, "home")) pager.scroll(-Infinity);
			else if (matchesKey(key, "end")) pager.scroll(Infinity);
		},
		render(width) {
			const { rows, position } = pager.render(width - 2, bodyRows(tui));
			const scrolling = position ? [rawKeyHint("↑↓ pgup pgdn home end", `scroll (${position})`)] : [];
			return frame(theme, width, title, rows, [...scrolling, ...exits("back")]);
		},
	};
}

function bodyRows(tui: TUI): number {
	return Math.max(1, tui.terminal.rows - PI_ROWS - FRAME_ROWS);
}

function exits(cancel: string): string[] {
	return [rawKeyHint("tab", "put in editor"), keyHint("tui.select.cancel", cancel)];
}

function frame(theme: Theme, width: number, title: string, body: string[], keys: string[]): string[] {
	const border = new DynamicBorder((text) => theme.fg("border", text)).render(width);
	const rows = [theme.bold(oneLine(title)), ...body, keys.join("  ")];
	return [...border, ...rows.flatMap((row) => new TruncatedText(row, 1).render(width)), ...border];
}
