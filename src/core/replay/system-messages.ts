import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { isSent } from "./record-place.ts";

/**
 * Pi adds the recall tool with a system message, which Claude refuses between two replies. It ends up there if its
 * prompt is withdrawn, so it is moved down to the next prompt or tool result.
 */
export function withoutSystemBetweenReplies(messages: AgentMessage[]): AgentMessage[] {
	const ordered: AgentMessage[] = [];
	const waiting: AgentMessage[] = [];
	for (const message of messages) {
		if (isSent(message) && message.role !== "assistant") ordered.push(...waiting.splice(0));
		const mustWait = message.role === "system" && ordered.findLast(isSent)?.role === "assistant";
		(mustWait ? waiting : ordered).push(message);
	}
	return [...ordered, ...waiting];
}
