import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { RecallTool } from "../core/orchestrator.ts";
import type { Screen } from "../core/replay/screen.ts";
import { lazy } from "../lazy.ts";
import { readBranch } from "../storage/branch.ts";
import { renderCall, renderResult, TOOL_NAME } from "./row.ts";

const answers = lazy(() => import("./answer.ts"));

export function registerRecall(
	pi: ExtensionAPI,
	_screenFor: (ctx: ExtensionContext) => Promise<Screen>,
	isEnabled: () => boolean,
): RecallTool {
	// No `promptSnippet` or `promptGuidelines`: a changed system prompt costs Claude its kept thinking.
	pi.registerTool({
		name: TOOL_NAME,
		label: "Recall history",
		description:
			"Search or read the part of this conversation that was compacted away: prompts, replies, tool calls and " +
			"whole tool results. Use it for an exact detail that you no longer have, before guessing, asking again or " +
			"repeating work. Give either query or id.",
		parameters: Type.Object({
			query: Type.Optional(Type.String({ description: "Plain words, names or paths in the text. Not a pattern." })),
			id: Type.Optional(Type.String({ description: "The id of an entry to read, with its call or result." })),
			offset: Type.Optional(Type.Number({ description: "Where to go on, as given by an earlier answer." })),
		}),
		defaultActive: false,
		// Inside a script's result, recalled text would be found again, and could outlive the hiding of its source.
		exposure: "model-only",
		annotations: { readOnlyHint: true },
		execute: async (callId, request, _signal, _onUpdate, ctx) => (await answers()).answer(pi, ctx, callId, request),
		renderCall,
		renderResult,
	});

	// Pi does not list a tool that the command line rules out.
	const isOffered = (): boolean => isEnabled() && pi.getAllTools().some(({ name }) => name === TOOL_NAME);

	const sync: RecallTool["sync"] = (ctx, { isCompacting = false } = {}) => {
		const isWanted = (isCompacting || readBranch(ctx.sessionManager).compaction !== undefined) && isOffered();
		const active = pi.getActiveTools();
		if (isWanted === active.includes(TOOL_NAME)) return;
		pi.setActiveTools(isWanted ? [...active, TOOL_NAME] : active.filter((name) => name !== TOOL_NAME));
	};

	pi.on("session_start", (_event, ctx) => sync(ctx));
	pi.on("session_tree", (_event, ctx) => sync(ctx));
	pi.on("model_select", (_event, ctx) => sync(ctx));
	pi.on("session_compact", (_event, ctx) => sync(ctx));
	// Another extension may have restored a list of tools that it saved before the compaction.
	pi.on("before_agent_start", (_event, ctx) => sync(ctx));
	return { sync, isOffered };
}
