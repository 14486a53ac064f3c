import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import { readBranch } from "../../storage/branch.ts";
import type { Host } from "../host/host.ts";

/** Pi answers an overflow by compacting and a transient error by retrying. Any other error ends the turn. */
export function isFinalError(reply: AssistantMessage): boolean {
	return reply.stopReason === "error" && !isContextOverflow(reply) && !isRetryableAssistantError(reply);
}

/** Pi saves the reply that has just failed only after `message_end`, so the last one on the branch is the one before. */
export function failedBefore({ ctx }: Host): boolean {
	const previous = readBranch(ctx.sessionManager)
		.entries.flatMap((entry) => (entry.type === "message" && entry.message.role === "assistant" ? [entry.message] : []))
		.at(-1);
	return previous !== undefined && isFinalError(previous);
}

/** If the run is about to end on `reply`, changes course, omits that reply and has Pi ask again. */
export function resumeTurn({ pi, ctx }: Host, reply: AssistantMessage, changeCourse?: () => void): void {
	// Any handler of this event makes Pi rebuild the whole branch, so there is one only while it is needed.
	const stopSettling = pi.on("agent_before_settle", (event) => {
		stopSettling();
		const last = readBranch(ctx.sessionManager).entries.findLast((entry) => entry.type === "message");
		if (last?.message !== reply) return undefined;
		changeCourse?.();
		const omission = { type: "context_edit", targetId: last.id, replacement: null } as const;
		return { entries: [...event.entries, omission], continue: true };
	});
	whenSettled(pi, stopSettling);
}

export function whenSettled(pi: Host["pi"], action: () => void): void {
	const stop = pi.on("agent_settled", () => {
		stop();
		action();
	});
}
