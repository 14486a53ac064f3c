import type { Adapter } from "../contract.ts";
import { responsesCompact } from "./responses-compact.ts";
import { replayFirst } from "./responses-window.ts";

/** xAI's compact endpoint. It shares the protocol id, and outranks the general adapter on this provider alone. */
export const xaiCompact: Adapter = {
	...responsesCompact,
	apis: ["openai-responses"],
	claims: ({ provider }) => ({ priority: provider === "xai" ? 2 : 0 }),
	// The item holds the system prompt of its day. The current one follows it, since it may have changed.
	projectReplay: replayFirst,
};
