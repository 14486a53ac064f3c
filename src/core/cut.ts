import { estimateTokens } from "@earendil-works/pi-coding-agent";
import { isFinishedReply, type Step } from "../storage/branch.ts";

/** A place to divide the conversation: everything before `index` is compacted, and the rest stays verbatim. */
export interface Cut {
	index: number;
	tailTokens: number;
}

export function tokensOf(steps: readonly Step[]): number {
	return steps.reduce((sum, step) => sum + estimateTokens(step.message), 0);
}

/** For each index, the end included: does every tool result from there on have its call from there on? */
export function findWholeCuts(steps: readonly Step[]): boolean[] {
	const unmatched = new Set<string>();
	const isWhole = steps.toReversed().map(({ message }) => {
		if (message.role === "toolResult") unmatched.add(message.toolCallId);
		for (const id of callsOf(message)) unmatched.delete(id);
		return unmatched.size === 0;
	});
	return [...isWhole.reverse(), true];
}

/** Every cut that parts no result from its call, earliest first. The last keeps nothing. */
export function listCuts(steps: readonly Step[]): Cut[] {
	let tailTokens = tokensOf(steps);
	return findWholeCuts(steps).flatMap((isWhole, index) => {
		const cut = { index, tailTokens };
		tailTokens -= tokensOf(steps.slice(index, index + 1));
		return isWhole ? [cut] : [];
	});
}

export function nearest<Candidate extends Cut>(cuts: Candidate[], tailTokens: number): Candidate | undefined {
	const distance = (cut: Cut): number => Math.abs(cut.tailTokens - tailTokens);
	return cuts.toSorted((first, second) => distance(first) - distance(second))[0];
}

/** A damaged session can hold a result whose call an earlier compaction folded away. No provider accepts that. */
export function withoutOrphans(steps: readonly Step[]): Step[] {
	const calls = new Set(steps.flatMap(({ message }) => callsOf(message)));
	return steps.map((step) => {
		const { message } = step;
		if (message.role !== "toolResult" || calls.has(message.toolCallId)) return step;
		const label = { type: "text", text: `Result of an earlier ${message.toolName} call:` } as const;
		return { ...step, message: { role: "user", content: [label, ...message.content], timestamp: message.timestamp } };
	});
}

function callsOf(message: Step["message"]): string[] {
	if (message.role !== "assistant" || !isFinishedReply(message)) return [];
	return message.content.flatMap((part) => (part.type === "toolCall" ? [part.id] : []));
}
