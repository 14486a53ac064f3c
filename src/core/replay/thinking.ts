import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { bindsThinking, refusesStaleThinking } from "../../protocols/models.ts";

/**
 * Whether a reply has reasoning that becomes invalid if anything is inserted before it. Unknown models' is assumed to.
 */
export function holdsBoundThinking(message: AgentMessage): boolean {
	if (message.role !== "assistant" || !message.content.some(({ type }) => type === "thinking")) return false;
	return bindsThinking(message.model);
}

/**
 * The messages without the thinking of the stale replies, on models that would refuse it. Those allow removing
 * thinking only from the oldest replies, so `stale` must be every reply up to some point.
 */
export function withoutThinkingOf(stale: readonly AssistantMessage[], messages: AgentMessage[]): AgentMessage[] {
	const times = new Set(stale.filter(refusesStaleThinking).map(({ timestamp }) => timestamp));
	return messages.map((message) =>
		message.role === "assistant" && times.has(message.timestamp)
			? { ...message, content: message.content.filter(({ type }) => type !== "thinking") }
			: message,
	);
}
