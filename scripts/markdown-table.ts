/** Padded, so that it also reads well in a terminal. No cell can end its column or its row. */
export function markdownTable(header: string[], rows: (string | number)[][]): string {
	const escaped = (cell: string | number): string =>
		String(cell)
			.replace(/[\\|]/g, "\\$&")
			.replace(/[\r\n]+/g, " ");
	const cells = [header, ...rows].map((row) => row.map(escaped));
	const widths = header.map((_title, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
	const rule = widths.map((width) => "-".repeat(width));
	const format = (row: string[]): string =>
		`| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`;
	return cells.toSpliced(1, 0, rule).map(format).join("\n");
}
