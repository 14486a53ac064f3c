import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { RECALL_TOOL } from "../core/compaction/record-markup.ts";
import type { Screen } from "../core/replay/screen.ts";
import { lazy } from "../lazy.ts";
import { renderCall, renderResult } from "./row.ts";

const answers = lazy(() => import("./answer.ts"));

/** Registers the `recall_history` tool with Pi, and switches it on and off. */
export class RecallTool {
	readonly #pi: ExtensionAPI;
	#isRegistered = false;

	constructor(pi: ExtensionAPI) {
		this.#pi = pi;
	}

	/** Pi does not list a tool that the command line rules out. */
	get isAvailable(): boolean {
		return this.#isRegistered && this.#listed !== undefined;
	}

	/** Call it once the session is open: Pi exits if two extensions claim a name while they load. Returns any conflict. */
	register(screen: Screen): string | undefined {
		const other = this.#isRegistered ? undefined : this.#listed;
		if (other)
			return `${other.sourceInfo.path} has its own ${RECALL_TOOL} tool, so the model gets that one and not ours.`;
		this.#isRegistered = true;
		// No `promptSnippet` or `promptGuidelines`: changing the system prompt invalidates Claude's kept thinking.
		this.#pi.registerTool({
			name: RECALL_TOOL,
			label: "Recall history",
			description:
				"Search or read the part of this conversation that was compacted away: prompts, replies, tool calls and " +
				"whole tool results. Use it for an exact detail that you no longer have, before guessing, asking again or " +
				"repeating work. Give query to search, id to read an entry, or both to read only its matching lines.",
			parameters: Type.Object({
				query: Type.Optional(Type.String({ description: "Plain words, names or paths in the text. Not a pattern." })),
				id: Type.Optional(Type.String({ description: "The id of an entry to read, with its call or result." })),
				offset: Type.Optional(Type.Number({ description: "Where to go on, as given by an earlier answer." })),
			}),
			defaultActive: false,
			// Hidden from scripts: in a script's result, recalled text would be found again, and would stay after its source
			// was hidden.
			exposure: "model-only",
			annotations: { readOnlyHint: true },
			execute: async (callId, request, _signal, _onUpdate, ctx) =>
				(await answers()).answer(this.#pi, ctx, callId, request, screen),
			renderCall,
			renderResult,
		});
		return undefined;
	}

	setActive(isWanted: boolean): void {
		const active = this.#pi.getActiveTools();
		if (!this.#isRegistered || isWanted === active.includes(RECALL_TOOL)) return;
		this.#pi.setActiveTools(isWanted ? [...active, RECALL_TOOL] : active.filter((name) => name !== RECALL_TOOL));
	}

	get #listed(): ReturnType<ExtensionAPI["getAllTools"]>[number] | undefined {
		return this.#pi.getAllTools().find(({ name }) => name === RECALL_TOOL);
	}
}
