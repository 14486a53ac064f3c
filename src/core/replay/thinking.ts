import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { bindsThinking, refusesStaleThinking } from "../../protocols/models.ts";

/** Whether a reply has reasoning that is lost if anything is put before it. An unknown model's is taken to be. */
export function holdsBoundThinking(message: AgentMessage): boolean {
	if (message.role !== "assistant" || !message.content.some(({ type }) => type === "thinking")) return false;
	return bindsThinking(message.model);
}

/**
 * The messages without the thinking of some replies, where it would be refused. Claude allows the oldest to go but
 * none from the middle, so these must be all up to some point. OpenAI drops such reasoning by itself.
 */
export function withoutThinkingOf(stale: readonly AssistantMessage[], messages: AgentMessage[]): AgentMessage[] {
	const times = new Set(stale.filter(refusesStaleThinking).map(({ timestamp }) => timestamp));
	return messages.map((message) =>
		message.role === "assistant" && times.has(message.timestamp)
			? { ...message, content: message.content.filter(({ type }) => type !== "thinking") }
			: message,
	);
}
