import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type Branch, isConversation, stepsOf } from "../../storage/branch.ts";
import { listCuts } from "../policy/cut.ts";

/** For each message of a request, whether the newest compaction kept it. */
function findKept(branch: Branch, messages: AgentMessage[]): boolean[] {
	// The messages are copies, perhaps edited, so they are known by what an edit leaves alone.
	const keyOf = (message: AgentMessage): string =>
		`${message.role} ${message.timestamp} ${message.role === "toolResult" ? message.toolCallId : ""}`;
	const kept = stepsOf(branch).filter((step) => step.kept);
	const remaining = Map.groupBy(kept, (step) => keyOf(step.message));
	return messages.map((message) => remaining.get(keyOf(message))?.pop() !== undefined);
}

/** `undefined` if that would part a tool result from its call. */
export function withoutKeptTail(branch: Branch, messages: AgentMessage[]): AgentMessage[] | undefined {
	const steps = stepsOf(branch).filter(isConversation);
	const keptCount = steps.filter((step) => step.kept).length;
	if (!listCuts(steps).some(({ index }) => index === keptCount)) return undefined;
	const isKept = findKept(branch, messages);
	return messages.filter((_, index) => !isKept[index]);
}

/** Adds a user message where the compaction entry is. Any earlier, it would cost the kept messages their reasoning. */
export function withTextAfterKeptTail(branch: Branch, messages: AgentMessage[], text: string): AgentMessage[] {
	const summary = messages.findIndex(({ role }) => role === "compactionSummary");
	let position = Math.max(summary, findKept(branch, messages).lastIndexOf(true)) + 1;
	while (messages[position]?.role === "toolResult") position++;
	return messages.toSpliced(position, 0, { role: "user", content: [{ type: "text", text }], timestamp: 0 });
}
