import { markdownTable } from "../scripts/markdown-table.ts";
import { money } from "../src/ui/format.ts";

/** A table under its heading, as docs/performance.md holds it. */
export function table(title, header, rows) {
	return `### ${title}\n\n${markdownTable(header, rows)}\n`;
}

export function median(values) {
	return values.toSorted((first, second) => first - second)[values.length >> 1];
}

export const ratio = (value, base, digits = 2) => (base > 0 ? (value / base).toFixed(digits) : "-");
export const percent = (part, whole) => (whole > 0 ? `${Math.floor((part / whole) * 100)}%` : "-");
export const dollars = (amount) => money(amount, 2);
export const seconds = (ms) => (ms === 0 ? "none" : `${Math.ceil(ms / 1000)} s`);
export const tokens = (count) => (count >= 1e6 ? `${Math.round(count / 1e6)}M` : `${Math.floor(count / 1000)}k`);

/** Names each target that is missed. */
export function verdict(targets) {
	const missed = Object.keys(targets).filter((name) => !targets[name]);
	return missed.length === 0 ? "met" : `**missed: ${missed.join(", ")}**`;
}
