import { wrapTextWithAnsi } from "@earendil-works/pi-tui";

/** A line, or a part of a very long one. */
const LINE = /[^\n]{0,4000}(?:\n|$)|[^\n]{1,4000}(?<=\s)|[^\n]{4000}/gu;
/** How many rows are shown above the place at which a text is opened. */
const ROWS_ABOVE = 2;

/** A scrolling view of a text. Pi's `ScrollView` wraps all of its content at once, and an entry can have megabytes. */
export class Pager {
	readonly #lines: string[];
	readonly #style: (text: string) => string;
	/** The line at the top, and how many of its rows are above the window. */
	#line = 0;
	#row = 0;
	/** Where in that line to open, once the width is known. */
	#opening: number | undefined;

	constructor(text: string, offset: number, style: (text: string) => string) {
		this.#lines = text.match(LINE)?.filter(Boolean) ?? [];
		this.#style = style;
		this.#opening = offset;
		for (const { length } of this.#lines) {
			if (this.#opening < length) break;
			this.#opening -= length;
			this.#line++;
		}
	}

	/** It takes effect at the next `render`, which stops at either end. */
	scroll(rows: number): void {
		if (Number.isFinite(rows)) this.#row += rows;
		else [this.#line, this.#row] = [rows > 0 ? this.#lines.length : 0, 0];
	}

	render(width: number, height: number): { rows: string[]; position: string } {
		const wrap = (line = ""): string[] => wrapTextWithAnsi(this.#style(line.replace(/\n$/, "")), width);
		const lines = this.#lines;
		if (this.#opening !== undefined) {
			this.#row += wrap(lines[this.#line]?.slice(0, this.#opening)).length - 1 - ROWS_ABOVE;
			this.#opening = undefined;
		}
		while (this.#row < 0 && this.#line > 0) this.#row += wrap(lines[--this.#line]).length;
		this.#row = Math.max(0, this.#row);

		const rows: string[] = [];
		let next = this.#line;
		while (next < lines.length && rows.length <= this.#row + height) {
			rows.push(...wrap(lines[next++]));
			if (rows.length > this.#row) continue;
			this.#row -= rows.splice(0).length;
			this.#line = next;
		}
		const below = rows.length - this.#row - height;
		const isAtStart = this.#line === 0 && this.#row === 0;
		if (below < 0 && !isAtStart) {
			this.scroll(below);
			return this.render(width, height);
		}
		const share = below > 0 ? `${Math.floor((100 * (next - 1)) / lines.length)}%` : "end";
		return { rows: rows.slice(this.#row, this.#row + height), position: isAtStart && below <= 0 ? "" : share };
	}
}
