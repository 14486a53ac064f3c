import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Checkpoint } from "../../storage/checkpoint.ts";
import { typedPrompts } from "../../storage/history.ts";
import { stringsOf } from "../../strings.ts";
import type { Host } from "../pi/host.ts";

/**
 * The user's own prompts that a checkpoint keeps in clear and that may be sent. They enter a request as payload, behind
 * the context hooks, so those are shown them apart: a redactor may have been installed since the compaction.
 */
export async function sendablePrompts({ ctx, neighbours }: Host, { state }: Checkpoint): Promise<Set<string>> {
	const typed = typedPrompts(ctx.sessionManager.getBranch());
	const kept = stringsOf(state).filter((text) => typed.has(text));
	if (kept.length === 0 || !neighbours.editsContext) return new Set(kept);

	const messages = kept.map(
		(text): AgentMessage => ({ role: "user", content: [{ type: "text", text }], timestamp: 0 }),
	);
	const unaltered = new Set(stringsOf(await neighbours.editContext(messages)));
	return new Set(kept.filter((text) => unaltered.has(text)));
}
