import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { readDetails } from "../../storage/details.ts";
import { withoutRecord } from "../compaction/record.ts";

/**
 * Takes the records out of the list that Pi summarises when a branch is left. They quote prompts from before that
 * branch, as they stood before any withdrawal or redactor. The list is changed in place, and no entry is.
 */
export function removeRecords(entries: SessionEntry[]): void {
	for (const [index, entry] of entries.entries()) {
		if (entry.type !== "compaction" || !readDetails(entry.details)) continue;
		entries[index] = { ...entry, summary: withoutRecord(entry.summary) };
	}
}
