import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

/** Runs a script of this folder in a process of its own, since each Pi takes over the environment and the clock. */
export async function measure(script, options) {
	const args = ["--expose-gc", ...process.execArgv, join(import.meta.dirname, script), JSON.stringify(options)];
	return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
}

export function printTable(title, header, rows) {
	const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => String(row[column]).length)));
	const line = (cells) => `| ${cells.map((cell, column) => String(cell).padEnd(widths[column])).join(" | ")} |`;
	console.log(
		[`\n${title}\n`, line(header), line(widths.map((width) => "-".repeat(width))), ...rows.map(line)].join("\n"),
	);
}

export function median(values) {
	return values.toSorted((first, second) => first - second)[values.length >> 1];
}

export const percent = (share) => (Number.isFinite(share) ? `${Math.round(share * 100)}%` : "-");
