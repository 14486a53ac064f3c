import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { estimateTokens } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import { type Branch, isConversation, readBranch, type Step, stepsOf } from "../../storage/branch.ts";
import { type Compacted, readCompacted } from "../../storage/compacted.ts";
import type { Session } from "../session.ts";
import { tokensOf } from "./cut.ts";

/** The conversation at one moment, and the limits that Pi holds it to. */
export interface Situation {
	model: PiModel;
	branch: Branch;
	compacted: Compacted | undefined;
	/** The conversation since the last summary, without system messages. */
	steps: Step[];
	promptTokens: number;
	threshold: number;
	keepRecentTokens: number;
}

/** A checkpoint that took more of the room that compacting frees would bring the next compaction much closer. */
const CHECKPOINT_SHARE_OF_FREE_ROOM = 0.4;

export function readSituation(session: Session, model: PiModel): Situation {
	const branch = readBranch(session.ctx.sessionManager);
	const all = stepsOf(branch);
	const prompt = getCurrentSystemMessage(all.map((step) => step.message));
	const { threshold, keepRecentTokens } = session.limits(model);
	return {
		model,
		branch,
		compacted: readCompacted(branch),
		steps: all.filter(isConversation),
		promptTokens: prompt ? estimateTokens(prompt) : 0,
		threshold,
		keepRecentTokens,
	};
}

/** The size of the verbatim tail that begins at an entry, or `undefined` if the entry is not on the branch. */
export function tailTokensFrom({ branch, steps }: Situation, entryId: string): number | undefined {
	const tail = tailFrom(branch, steps, entryId);
	return tail && tokensOf(tail);
}

export function tailFrom(branch: Branch, steps: Step[], entryId: string): Step[] | undefined {
	const start = branch.entries.findIndex((entry) => entry.id === entryId);
	const ids = new Set(branch.entries.slice(start).map((entry) => entry.id));
	return start < 0 ? undefined : steps.filter((step) => ids.has(step.id));
}

/** Pi counts only the summary until the next reply, so it would not notice a checkpoint that leaves no room. */
export function roomForCheckpoint({ threshold, promptTokens }: Situation, tailTokens: number): number {
	return (threshold - promptTokens - tailTokens) * CHECKPOINT_SHARE_OF_FREE_ROOM;
}

/** Whether the branch still holds, unedited, what a request or a compaction covered when the leaf was `leafId`. */
export function isUnchangedSince({ entries }: Branch, leafId: string | null, firstKeptId: string): boolean {
	const leaf = entries.findIndex((entry) => entry.id === leafId);
	const firstKept = entries.findIndex((entry) => entry.id === firstKeptId);
	if (leaf < 0 || firstKept < 0) return false;
	const covered = new Set(entries.slice(0, firstKept).map((entry) => entry.id));
	return !entries
		.slice(leaf + 1)
		.some((entry) => entry.type === "compaction" || (entry.type === "context_edit" && covered.has(entry.targetId)));
}
