import type { Adapter } from "../contract.ts";
import { responsesProtocol, scopedInstructions, withoutOutputLimit, withToolsOff } from "./responses.ts";
import { isCompaction } from "./responses-items.ts";
import { readOutput } from "./responses-reply.ts";
import { replayFirst, saveWindow } from "./responses-window.ts";

const LOWEST_THRESHOLD = 1000;

/** In-stream compaction, made to fire at once by the lowest threshold. The answer that follows is discarded. */
export const contextManagement: Adapter = {
	...responsesProtocol,
	id: "context-management",
	claims: () => ({ priority: 0 }),

	buildRequest(request, { instructions, route }) {
		const body = {
			...withoutOutputLimit(request.body),
			context_management: [{ type: "compaction", compact_threshold: LOWEST_THRESHOLD }],
			...withToolsOff(route),
			store: false,
		};
		if (!instructions) return { ...request, body };
		// A message in the input would become part of the checkpoint and steer later turns. This field does not.
		const combined = [request.body.instructions, scopedInstructions(instructions)].filter(Boolean).join("\n\n");
		return { ...request, body: { ...body, instructions: combined } };
	},

	validateResponse({ reply }) {
		const output = readOutput(reply);
		if (!output.ok) return output;
		const answer = output.items.findIndex((item) => item.type === "message" || item.type === "function_call");
		const items = (answer < 0 ? output.items : output.items.slice(0, answer)).filter(isCompaction);
		if (items.length === 0 && output.items.some(isCompaction)) {
			const message = "the compaction item follows an answer that the conversation never had, and would preserve it";
			return { ok: false, message, usage: output.usage };
		}
		return saveWindow(items.slice(-1), 0, output.usage);
	},

	projectReplay: replayFirst,
};
