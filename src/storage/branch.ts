import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
	buildSessionProjection,
	type CompactionEntry,
	type ExtensionContext,
	type SessionEntry,
} from "@earendil-works/pi-coding-agent";

export type ReadonlySessionManager = ExtensionContext["sessionManager"];

/** The part of the branch that still reaches the model: from the first kept entry to the leaf. */
export interface Branch {
	entries: SessionEntry[];
	/** The newest compaction, the only one that counts. */
	compaction: CompactionEntry | undefined;
}

/** A message as the model gets it, and the entry it came from. */
export interface Step {
	id: string;
	message: AgentMessage;
	/** It precedes the newest compaction, which kept it verbatim. */
	kept: boolean;
}

/** Entries never change, and the hooks of one turn all ask about the same leaf. */
const lastRead = new WeakMap<ReadonlySessionManager, Branch>();
const projections = new WeakMap<Branch, Step[]>();

export function readBranch(manager: ReadonlySessionManager): Branch {
	const known = lastRead.get(manager);
	const branch = known && known.entries.at(-1) === manager.getLeafEntry() ? known : walkBranch(manager);
	lastRead.set(manager, branch);
	return branch;
}

/** Walks up from the leaf and stops at the cut, so the cost does not grow with the session file. */
function walkBranch(manager: ReadonlySessionManager): Branch {
	const entries: SessionEntry[] = [];
	let compaction: CompactionEntry | undefined;
	let entry = manager.getLeafEntry();
	while (entry) {
		entries.push(entry);
		if (entry.type === "compaction") compaction ??= entry;
		if (entry.id === compaction?.firstKeptEntryId || !entry.parentId) break;
		entry = manager.getEntry(entry.parentId);
	}
	return { entries: entries.reverse(), compaction };
}

/** Everything that Pi would send, in order, system messages and the summary included. */
export function stepsOf(branch: Branch): Step[] {
	const steps = projections.get(branch) ?? project(branch);
	projections.set(branch, steps);
	return steps;
}

function project({ entries, compaction }: Branch): Step[] {
	const kept = new Set(compaction ? entries.slice(0, entries.indexOf(compaction)) : []);
	return buildSessionProjection(entries).entries.flatMap(({ sourceEntry, messages }) =>
		messages.map((message) => ({ id: sourceEntry.id, message, kept: kept.has(sourceEntry) })),
	);
}

export function isConversation({ message }: Step): boolean {
	return message.role !== "system" && message.role !== "compactionSummary";
}

/** Pi keeps a failed or aborted reply on the branch but never sends it. */
export function isFinishedReply(message: AgentMessage): boolean {
	return message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
}

/** The steps from an entry on, or `undefined` if the entry is not on the branch. */
export function stepsFrom(branch: Branch, entryId: string): Step[] | undefined {
	const start = branch.entries.findIndex((entry) => entry.id === entryId);
	const ids = new Set(branch.entries.slice(start).map((entry) => entry.id));
	return start < 0 ? undefined : stepsOf(branch).filter((step) => isConversation(step) && ids.has(step.id));
}

/**
 * Whether the branch still holds, unedited, everything before `firstKeptId` as it was when the leaf was `leafId`.
 * That includes what has been compacted, since the record quotes it.
 */
export function isUnchangedSince({ entries }: Branch, leafId: string | undefined, firstKeptId: string): boolean {
	const leaf = entries.findIndex((entry) => entry.id === leafId);
	const firstKept = entries.findIndex((entry) => entry.id === firstKeptId);
	if (leaf < 0 || firstKept < 0) return false;
	const kept = new Set(entries.slice(firstKept).map((entry) => entry.id));
	return !entries
		.slice(leaf + 1)
		.some((entry) => entry.type === "compaction" || (entry.type === "context_edit" && !kept.has(entry.targetId)));
}
