export function row(label: string, text: string): string {
	return `  ${label.padEnd(14)}${text}`;
}

/** A label beside the first of several lines. Those without a text are left out. */
export function rows(label: string, ...lines: (string | false | undefined)[]): string[] {
	return lines.flatMap((line) => line || []).map((line, index) => row(index === 0 ? label : "", line));
}

/** Aligns cells in columns. Columns from `firstNumber` on are right-aligned. */
export function table(cells: string[][], firstNumber: number): string[] {
	const widthOf = (column: number): number => Math.max(...cells.map((line) => line[column]?.length ?? 0));
	const widths = cells[0]?.map((_, column) => widthOf(column)) ?? [];
	const pad = (cell: string, column: number): string =>
		column < firstNumber ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
	return cells.map((line) => `  ${line.map(pad).join("  ")}`);
}

export function money(dollars: number, digits = dollars < 1 ? 4 : 2): string {
	return `$${dollars.toFixed(digits)}`;
}

export function tokens(count: number): string {
	return Math.round(count).toLocaleString("en");
}

/** Such as 950, 36.4k or 1.25M. */
export function roughly(count: number): string {
	return count.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }).replace("K", "k");
}

export function duration(milliseconds: number): string {
	const seconds = milliseconds / 1000;
	return seconds < 100 ? `${seconds.toFixed(1)} s` : `${(seconds / 60).toFixed(1)} min`;
}

export function timeAgo(milliseconds: number): string {
	const minutes = Math.floor(milliseconds / 60_000);
	if (minutes < 1) return "just now";
	return minutes < 120 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} hours ago`;
}

export function percent(part: number, whole: number): string {
	return `${Math.round((100 * part) / (whole || 1))}%`;
}

export function counted(count: number, noun: string): string {
	return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
