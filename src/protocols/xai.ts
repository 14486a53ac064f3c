import type { Adapter } from "../contract.ts";
import { responsesCompact } from "./responses-compact.ts";
import { replayFirst } from "./responses-window.ts";

/** xAI's compact endpoint. It shares the protocol id, and outranks the general adapter on this provider alone: elsewhere it ties and comes second. */
export const xaiCompact: Adapter = {
	...responsesCompact,
	apis: ["openai-responses"],
	claims: (route) => (route.provider === "xai" ? { priority: 2 } : responsesCompact.claims(route)),
	// The item holds the system prompt of its day. The current one follows it, since it may have changed.
	projectReplay: replayFirst,
};
