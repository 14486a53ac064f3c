import type { CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";

/** The custom entries that this extension leaves on the branch. None reaches the model. */
export interface Notes {
	/** The checkpoint of this compaction is no longer replayed. */
	retired: { compactionId: string; reason: string };
	/** A real summary, to be sent in place of this compaction's placeholder. */
	summary: { compactionId: string; summary: string };
	/**
	 * Another extension kept these entries from a provider, wholly or in part. The providers in `reached` had them whole
	 * before.
	 */
	hidden: { ids: string[]; provider: string; reached?: string[] };
	/** A turn has since sent these entries unaltered. */
	shown: { ids: string[]; provider: string };
	/** Requests have been watched from here on, so an entry without a mark was sent whole. */
	watching: Record<string, never>;
	/** From here on this provider gets the compaction's record in another form. An empty digest means as it was saved. */
	revised: { compactionId: string; provider: string; digest: string };
	/** An extension sent this message as the user. */
	injected: { fingerprint: string };
	/** A finished compaction that is waiting to be applied, as a `Result`. */
	prepared: object;
	/** Requests that were closed before they reported what they cost. */
	cancelled: { requests: number };
	/** The user has been told of the two settings that compact sooner. */
	savings: Record<string, never>;
	/** Something for `firstKeptEntryId` to point at when a compaction keeps no message. */
	cut: Record<string, never>;
}

/** The kinds of Pi's usage entries for spending that belongs to no compaction entry. */
export type UsageKind = "compaction_prepared" | "compaction_unused" | "compaction_rebuild" | "compaction_check";

const PREFIX = "pi-provider-compaction:";

export function noteType(kind: keyof Notes): string {
	return PREFIX + kind;
}

/** The data of each note of one kind, oldest first, unchecked. */
export function notesOf(entries: readonly SessionEntry[], kind: keyof Notes): unknown[] {
	return customData(entries, noteType(kind));
}

export function customData(entries: readonly SessionEntry[], customType: string): unknown[] {
	return entries.flatMap((entry) => (entry.type === "custom" && entry.customType === customType ? [entry.data] : []));
}

export function isNote(entry: CustomEntry, kind: keyof Notes): boolean {
	return entry.customType === noteType(kind);
}
