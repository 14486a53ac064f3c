import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { printableLine } from "../printable.ts";

export const NAME = "provider-compaction";
/** What precedes a row's value: its indentation, and a label that ends in two spaces or more. */
const MARGIN = /^ +(\S.{0,11}? {2,})?/;
const LEAST_VALUE_WIDTH = 20;
/** Pi pads a notice by one column on each side. */
const PADDING = 2;

/** The text of a notice, for a terminal of this width. */
export function layOut(lines: string[], columns: number): string {
	return `${NAME}: ${lines.flatMap((line) => wrapUnderValue(printableLine(line), columns - PADDING)).join("\n")}`;
}

/** Shortens the tallest lines of a notice until all of it takes no more than `mostRows` on the screen. */
export function clipToRows(lines: string[], mostRows: number, columns: number): string[] {
	const width = columns - PADDING;
	const heightOf = (line: string, index: number): number =>
		(index === 0 ? wrapTextWithAnsi(`${NAME}: ${line}`, width) : wrapUnderValue(line, width)).length;
	const clipped = lines.map((line) => clip(line, mostRows * width));
	const heights = clipped.map(heightOf);
	const allowed = [...heights];
	for (let excess = heights.reduce((sum, height) => sum + height, -mostRows); excess > 0; excess--) {
		const tallest = Math.max(...allowed);
		allowed[allowed.lastIndexOf(tallest)] = Math.max(1, tallest - 1);
	}
	return clipped.map((line, index) => {
		const height = allowed[index] ?? 1;
		let shorter = line;
		for (let most = Math.min(height * width, visibleWidth(line)); heightOf(shorter, index) > height; most--) {
			shorter = clip(line, most);
		}
		return shorter;
	});
}

/** One printable line of at most this width, with a mark if it was cut. */
export function clip(text: string, width: number): string {
	// `truncateToWidth` adds colour codes around the ellipsis.
	return printableLine(truncateToWidth(printableLine(text), width, "…"));
}

/** Wraps a long row under its value. The terminal would wrap it back to the first column, among the labels. */
function wrapUnderValue(line: string, columns: number): string[] {
	const margin = MARGIN.exec(line)?.[0];
	if (!margin || columns - margin.length < LEAST_VALUE_WIDTH) return [line];
	return wrapTextWithAnsi(line.slice(margin.length), columns - margin.length).map(
		(part, index) => (index === 0 ? margin : " ".repeat(margin.length)) + part,
	);
}
