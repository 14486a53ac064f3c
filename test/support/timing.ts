import { until } from "./until.ts";

export const PI_DEFAULTS = { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } };
export const AT_40K = {
	window: 200_000,
	pi: { compaction: { keepRecentTokens: 8000 } },
	settings: { compactAt: 40_000 },
};
/** Turns take longer than the stand-in needs for a compaction, so that one is ready in time. */
export const UNHURRIED = { latencyMs: ({ kind }) => (kind === "turn" ? 40 : 0) };
export const isReady = (pi) => until(() => pi.statuses.at(-1) === "compaction ready");

/** Lets every result be finished before the next step, as the pace of real work does. */
export function patiently(pi) {
	pi.session.agent.subscribe(({ type }) =>
		type === "turn_end" ? until(() => pi.statuses.at(-1) !== "preparing compaction") : undefined,
	);
	return pi;
}
