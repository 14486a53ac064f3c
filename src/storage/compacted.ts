import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import type { Branch } from "./branch.ts";
import type { Contents } from "./checkpoint.ts";
import { type Details, readDetails } from "./details.ts";
import { readImported } from "./imports/index.ts";
import { notesOf } from "./notes.ts";

/** The newest compaction, with what later entries say about it. */
export interface Compacted extends Contents {
	entry: CompactionEntry;
	/** Set if this extension wrote it. */
	details: Details | undefined;
	/** Why its checkpoint is no longer replayed. */
	retired: string | undefined;
}

const Retired = Type.Object({ compactionId: Type.String(), reason: Type.String() });
const RebuiltSummary = Type.Object({ compactionId: Type.String(), summary: Type.String({ minLength: 1 }) });

export function readCompacted({ entries, compaction: entry }: Branch): Compacted | undefined {
	if (!entry) return undefined;
	const contents = readContents(entry, entries);
	const isAboutEntry = ({ compactionId }: { compactionId: string }): boolean => compactionId === entry.id;
	const retirements = notesOf(entries, "retired").filter((data) => Value.Check(Retired, data));
	const summaries = notesOf(entries, "summary").filter((data) => Value.Check(RebuiltSummary, data));
	return {
		...contents,
		entry,
		details: readDetails(entry.details),
		summary: summaries.findLast(isAboutEntry)?.summary ?? contents.summary,
		retired: retirements.find(isAboutEntry)?.reason,
	};
}

export function readContents(entry: CompactionEntry, entries: readonly SessionEntry[]): Contents {
	const details = readDetails(entry.details);
	if (!details) return readImported(entry, entries) ?? { summary: entry.summary, checkpoint: undefined };
	return { summary: entry.summary, checkpoint: details.checkpoint && { ...details.checkpoint, covers: "prefix" } };
}

/** Whether the entry's own summary is a placeholder, even if a real one has been saved since. */
export function hasPlaceholder(compacted: Compacted | undefined): boolean {
	return compacted !== undefined && compacted.summary !== compacted.entry.summary;
}
