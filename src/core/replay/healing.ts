import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { Branch } from "../../storage/branch.ts";
import { lastReply } from "../../storage/history.ts";
import type { Host } from "../pi/host.ts";

/** Pi answers an overflow by compacting and a transient error by retrying. Any other error ends the turn. */
export function isFinalError(reply: AssistantMessage): boolean {
	return reply.stopReason === "error" && !isContextOverflow(reply) && !isRetryableAssistantError(reply);
}

/**
 * Whether the previous reply failed too. Pi saves the current one only after `message_end`, so it is not on the branch
 * yet.
 */
export function failedBefore({ entries }: Branch): boolean {
	const previous = lastReply(entries);
	return previous !== undefined && isFinalError(previous);
}

/**
 * If the run is about to end on `reply`, calls `changeCourse`, removes that reply from the context and has Pi ask
 * again.
 */
export function resumeTurn(host: Host, reply: AssistantMessage, changeCourse?: () => void): void {
	// Any handler of this event makes Pi rebuild the whole branch, so ours is registered only while it is needed.
	const stopSettling = host.pi.on("agent_before_settle", (event) => {
		stopSettling();
		const last = host.branch.entries.findLast((entry) => entry.type === "message");
		if (last?.message !== reply) return undefined;
		changeCourse?.();
		const omission = { type: "context_edit", targetId: last.id, replacement: null } as const;
		return { entries: [...event.entries, omission], continue: true };
	});
	whenSettled(host, stopSettling);
}

export function whenSettled({ pi }: Host, action: () => void): void {
	const stop = pi.on("agent_settled", () => {
		stop();
		action();
	});
}
