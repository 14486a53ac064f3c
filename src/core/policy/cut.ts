import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { isFinishedReply, type Step } from "../../storage/branch.ts";
import { estimateMessage } from "../../tokens.ts";

/** A place to divide the conversation: the steps before `index` are compacted, and the others stay verbatim. */
export interface Cut {
	index: number;
	/** `undefined` if nothing is kept. */
	firstKeptEntryId: string | undefined;
	/** By Pi's estimate, like its `keepRecentTokens`. */
	tailTokens: number;
}

/** Every cut that does not separate a tool result from its call, earliest first. The last one keeps nothing. */
export function listCuts(steps: readonly Step[]): Cut[] {
	const orphans = findOrphans(steps);
	const unmatched = new Set<string>();
	const cuts: Cut[] = [{ index: steps.length, firstKeptEntryId: undefined, tailTokens: 0 }];
	let tailTokens = 0;
	for (const [index, step] of [...steps.entries()].reverse()) {
		if (orphans.has(step)) break;
		tailTokens += estimateMessage(step.message);
		if (step.message.role === "toolResult") unmatched.add(step.message.toolCallId);
		for (const id of callsOf(step.message)) unmatched.delete(id);
		if (unmatched.size === 0) cuts.push({ index, firstKeptEntryId: step.id, tailTokens });
	}
	return cuts.reverse();
}

/** Whether the last reply has called a tool that has not answered yet. */
export function awaitsToolResult(steps: readonly Step[]): boolean {
	const index = steps.findLastIndex(({ message }) => message.role === "assistant" || message.role === "user");
	const [last, ...later] = steps.slice(Math.max(0, index)).map(({ message }) => message);
	return last !== undefined && callsOf(last).length > later.filter(({ role }) => role === "toolResult").length;
}

/** A damaged session can hold a result that does not follow its call, which no provider accepts. */
function findOrphans(steps: readonly Step[]): Set<Step> {
	let open = new Set<string>();
	const orphans = steps.filter(({ message }) => {
		if (message.role === "toolResult") return !open.delete(message.toolCallId);
		// At the next user or assistant message, Pi closes every open call with a made-up result.
		if (convertToLlm([message]).some(({ role }) => role !== "system")) open = new Set(callsOf(message));
		return false;
	});
	return new Set(orphans);
}

export function withoutOrphans(steps: readonly Step[]): Step[] {
	const orphans = findOrphans(steps);
	return steps.map((step) => {
		const { message } = step;
		if (message.role !== "toolResult" || !orphans.has(step)) return step;
		const label = { type: "text", text: `Result of an earlier ${message.toolName} call:` } as const;
		return { ...step, message: { role: "user", content: [label, ...message.content], timestamp: message.timestamp } };
	});
}

function callsOf(message: Step["message"]): string[] {
	if (message.role !== "assistant" || !isFinishedReply(message)) return [];
	return message.content.flatMap((part) => (part.type === "toolCall" ? [part.id] : []));
}
