import type { Settings } from "./settings.ts";

/** Such as 200000 or 200,000. */
export const WHOLE_NUMBER = "\\d+|[1-9]\\d{0,2}(?:[,_\\s]\\d{3})+";

/** A decimal point needs a unit, and a comma must have none, since "200.000" and "1,500M" are ambiguous. */
export const SIZE_PATTERN = `^\\s*(?:(${WHOLE_NUMBER})|(\\d+(?:\\.\\d+)?)\\s*([kKmM%]))\\s*$`;

const SIZE = new RegExp(SIZE_PATTERN);

/** What a conversation needs for its system prompt, the summary and some new work. */
const WORKING_ROOM = 20_000;

/** A `compactAt` or `compactWhenIdle` setting in tokens, or `undefined` if it is off or invalid. */
export function compactAtTokens(value: Settings["compactAt"], contextWindow: number): number | undefined {
	const [, whole, amount, unit = ""] = SIZE.exec(String(value)) ?? [];
	if (whole) return Number(whole.replace(/\D/g, ""));
	const tokensPerUnit = { k: 1e3, m: 1e6, "%": contextWindow / 100 }[unit.toLowerCase()];
	return tokensPerUnit === undefined ? undefined : Math.round(Number(amount) * tokensPerUnit);
}

/** There must be room for two tails: one stays from the last compaction, and another grows while the next is made. */
export function leastCompactAt(keepRecentTokens: number): number {
	return 2 * keepRecentTokens + WORKING_ROOM;
}
