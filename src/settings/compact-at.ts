import type { Settings } from "./settings.ts";

export const SIZE_PATTERN = "^\\s*(\\d+(?:\\.\\d+)?)\\s*([kKmM%]?)\\s*$";

/** What a conversation needs for its system prompt, the summary and some new work. */
const WORKING_ROOM = 20_000;

/** The `compactAt` setting in tokens, or `undefined` if it is off. */
export function compactAtTokens(value: Settings["compactAt"], contextWindow: number): number | undefined {
	const [, amount, unit = ""] = new RegExp(SIZE_PATTERN).exec(String(value)) ?? [];
	const tokensPerUnit = { k: 1e3, m: 1e6, "%": contextWindow / 100 }[unit.toLowerCase()] ?? 1;
	return amount === undefined ? undefined : Math.round(Number(amount) * tokensPerUnit);
}

/** One tail stays from the last compaction, and another grows while the next is made. */
export function leastCompactAt(keepRecentTokens: number): number {
	return 2 * keepRecentTokens + WORKING_ROOM;
}
