import { randomUUID } from "node:crypto";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, fauxAssistantMessage, type ToolCall } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";

/** A probe is dated this far ahead, so that its timestamp differs from any real message's and any that a hook adds. */
const AHEAD_MS = 60_000;

/** A copy of a message to show to the hooks alone. A pruner recognises messages by id or time, so both are fresh. */
interface Probe {
	message: AgentMessage;
	/** The message with its matching calls or results, since hooks and providers drop either one if it stands alone. */
	conversation: AgentMessage[];
	/** The probe as the hooks left it, with the original's ids and time. */
	restore(edited: AgentMessage): AgentMessage;
}

export function probeOf(original: AgentMessage, readPath: () => SessionEntry[]): Probe {
	const timestamp = Date.now() + AHEAD_MS;
	const { timestamp: originalTime } = original;
	if (original.role === "toolResult") {
		const { toolCallId, toolName: name } = original;
		// A redactor may go by the path that was read.
		const call: ToolCall = { type: "toolCall", id: freshId(), name, arguments: argumentsOf(toolCallId, readPath()) };
		const message = { ...original, toolCallId: call.id, timestamp };
		const reply = fauxAssistantMessage([call], { stopReason: "toolUse", timestamp });
		return {
			message,
			conversation: [reply, message],
			restore: (edited) => ({ ...edited, toolCallId, timestamp: originalTime }),
		};
	}
	if (original.role === "assistant") {
		const fresh = new Map(callsOf(original).map(({ id }) => [id, freshId()]));
		const back = new Map(fresh.entries().map(([id, freshOne]) => [freshOne, id]));
		const message = { ...withCallIds(original, fresh), timestamp };
		const results = callsOf(message).map(({ id: toolCallId, name: toolName }): AgentMessage => {
			return { role: "toolResult", toolCallId, toolName, content: [], isError: false, timestamp };
		});
		const restore = (edited: AgentMessage): AgentMessage => ({
			...(edited.role === "assistant" ? withCallIds(edited, back) : edited),
			timestamp: originalTime,
		});
		return { message, conversation: [message, ...results], restore };
	}
	const message = { ...original, timestamp };
	return { message, conversation: [message], restore: (edited) => ({ ...edited, timestamp: originalTime }) };
}

/** An empty exchange to put before a probe. */
export function opening(): AgentMessage[] {
	const timestamp = Date.now();
	return [{ role: "user", content: ".", timestamp }, fauxAssistantMessage(".", { timestamp })];
}

function freshId(): string {
	return `call_${randomUUID().replaceAll("-", "")}`;
}

function callsOf({ content }: AssistantMessage): ToolCall[] {
	return content.filter((part) => part.type === "toolCall");
}

function withCallIds(reply: AssistantMessage, ids: ReadonlyMap<string, string>): AssistantMessage {
	const content = reply.content.map((part) =>
		part.type === "toolCall" ? { ...part, id: ids.get(part.id) ?? part.id } : part,
	);
	return { ...reply, content };
}

function argumentsOf(callId: string, path: readonly SessionEntry[]): ToolCall["arguments"] {
	for (const entry of path.toReversed()) {
		if (entry.type !== "message" || entry.message.role !== "assistant") continue;
		const call = callsOf(entry.message).find(({ id }) => id === callId);
		if (call) return call.arguments;
	}
	return {};
}
