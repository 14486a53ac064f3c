export const NO_NATIVE = "this route has no native compaction";

export function row(label: string, text: string): string {
	return `  ${label.padEnd(14)}${text}`;
}

export function money(dollars: number): string {
	return `$${dollars.toFixed(4)}`;
}

export function tokens(count: number): string {
	return Math.round(count).toLocaleString("en");
}

export function seconds(milliseconds: number): string {
	return `${(milliseconds / 1000).toFixed(1)} s`;
}
