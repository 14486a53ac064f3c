import { isConversation, type Step, stepsFrom, stepsOf } from "../../storage/branch.ts";
import type { Cut } from "./cut.ts";
import type { Snapshot } from "./snapshot.ts";

type Marked = Pick<Snapshot, "branch" | "hiddenIds">;

/** Whether another extension hides anything before a cut. Many edit the system prompt, so that counts only if asked. */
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
