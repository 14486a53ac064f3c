import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type Branch, isConversation, isFinishedReply, type Step, stepsOf } from "../../storage/branch.ts";
import type { Details, RecordPlace } from "../../storage/details.ts";
import { findKept, findLater } from "./kept-tail.ts";
import { holdsBoundThinking } from "./thinking.ts";

/** Where the record goes beside a checkpoint. It is chosen once, since later thinking is bound to what precedes it. */
export function choosePlace(tail: readonly Step[]): RecordPlace {
	const sent = tail.map(({ message }) => message).filter(isSent);
	return sent.length > 0 && !sent.some(holdsBoundThinking) ? "before-kept" : "before-prompt";
}

/** The messages with the record among them, or as they are if it has to wait for a prompt. */
export function withRecord(
	branch: Branch,
	messages: AgentMessage[],
	text: string,
	place?: RecordPlace,
): AgentMessage[] {
	const position = positionOf(branch, messages, place);
	return position < 0
		? messages
		: messages.toSpliced(position, 0, { role: "user", content: [{ type: "text", text }], timestamp: 0 });
}

/** Whether the record of the newest compaction stands among the messages that the next one is about to keep. */
export function isRecordAmong(tail: readonly Step[], branch: Branch, details: Details | undefined): boolean {
	if (!details?.recordBeside) return false;
	const steps = stepsOf(branch).filter(isConversation);
	const position = positionOf(
		branch,
		steps.map(({ message }) => message),
		details.recordPlace,
	);
	const cut = steps.length - tail.length;
	// A request that ends at the cut holds the record only if it also holds the message that the record precedes.
	return details.recordPlace === "before-prompt" ? position >= cut : position > cut;
}

function positionOf(branch: Branch, messages: AgentMessage[], place: RecordPlace | undefined): number {
	const afterSummary = messages.findIndex(({ role }) => role === "compactionSummary") + 1;
	if (place === "before-kept") return afterSummary;
	if (place === "before-prompt") {
		const isLater = findLater(branch, messages);
		return messages.findIndex(
			({ role }, index) => role === "user" && isLater[index] && !endsInToolLoop(messages.slice(0, index)),
		);
	}
	// An older release sent it where the compaction entry is.
	let position = Math.max(afterSummary, findKept(branch, messages).lastIndexOf(true) + 1);
	while (messages[position]?.role === "toolResult") position++;
	return position;
}

/** Text straight after a tool result reads as the user interrupting, and can make Claude give an empty reply. */
function endsInToolLoop(messages: AgentMessage[]): boolean {
	const last = messages.findLast(isSent);
	// Pi makes up a result for a call that has none.
	return (
		last?.role === "toolResult" || (last?.role === "assistant" && last.content.some(({ type }) => type === "toolCall"))
	);
}

/** Whether a message is sent as part of the conversation. */
export function isSent(message: AgentMessage): boolean {
	if (message.role === "bashExecution") return !message.excludeFromContext;
	return message.role === "assistant" ? isFinishedReply(message) : message.role !== "system";
}
