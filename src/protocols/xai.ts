import type { Adapter } from "../contract.ts";
import { responsesCompact } from "./responses-compact.ts";
import { replayFirst } from "./responses-window.ts";

/**
 * xAI's compact endpoint. It has the general adapter's protocol id, and outranks that adapter only on xAI. Elsewhere
 * the two tie, and the general one is listed first.
 */
export const xaiCompact: Adapter = {
	...responsesCompact,
	apis: ["openai-responses"],
	claims: (route) => (route.provider === "xai" ? { priority: 2 } : responsesCompact.claims(route)),
	// The item holds the system prompt as it was at the compaction. The current one may differ, so it comes after.
	projectReplay: replayFirst,
};
