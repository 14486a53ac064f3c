import { isConversation, isFinishedReply, type Step, stepsFrom, stepsOf } from "../../storage/branch.ts";
import type { Cut } from "./cut.ts";
import { addedSince } from "./sizes.ts";
import type { Snapshot } from "./snapshot.ts";

type Marked = Pick<Snapshot, "branch" | "hiddenIds">;

/**
 * Whether another extension hides anything before a cut. Many edit the system prompt, so that counts only with
 * `withPrompt`.
 */
export function coversHidden(marked: Marked, cut: Pick<Cut, "firstKeptEntryId">, { withPrompt = false } = {}): boolean {
	const { branch, hiddenIds } = marked;
	if (hiddenIds.size === 0) return false;
	const tail = new Set(cut.firstKeptEntryId ? stepsFrom(branch, cut.firstKeptEntryId) : []);
	const isCovered = (step: Step): boolean => isConversation(step) && !tail.has(step) && hiddenIds.has(step.id);
	return stepsOf(branch).some(isCovered) || (withPrompt && isPromptEdited(marked));
}

/** Whether another extension changes the system prompt on its way out. */
export function isPromptEdited({ branch, hiddenIds }: Marked): boolean {
	return stepsOf(branch).some(({ id, message }) => message.role === "system" && hiddenIds.has(id));
}

/**
 * Whether, after at least two recent replies, context edits changed messages that the model had already seen. Each such
 * edit would invalidate a prepared result.
 */
export function keepsEditingHistory(snapshot: Snapshot): boolean {
	const editAfterReply = new Map<number, string>();
	let unseen = new Set<string>();
	let replies = 0;
	for (const entry of snapshot.branch.entries) {
		if (entry.type === "message" && isFinishedReply(entry.message)) [unseen, replies] = [new Set(), replies + 1];
		if (entry.type === "context_edit" && !unseen.has(entry.targetId)) editAfterReply.set(replies, entry.id);
		unseen.add(entry.id);
	}
	const lastButOne = [...editAfterReply.values()].at(-2);
	return lastButOne !== undefined && addedSince(snapshot, lastButOne) < 2 * snapshot.keepRecentTokens;
}
