import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { readDetails } from "../../storage/details.ts";
import { withoutRecord } from "../compaction/record.ts";

/**
 * Removes the records from the entries that Pi summarises when a branch is left, since they quote older prompts as they
 * stood before any withdrawal or redaction. The array is changed in place, but the entries in it are not.
 */
export function removeRecords(entries: SessionEntry[]): void {
	for (const [index, entry] of entries.entries()) {
		if (entry.type !== "compaction" || !readDetails(entry.details)) continue;
		entries[index] = { ...entry, summary: withoutRecord(entry.summary) };
	}
}
