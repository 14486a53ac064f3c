import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import type { Branch } from "./branch.ts";
import { StoredCheckpoint, StoredUsage } from "./details.ts";
import { isNote } from "./notes.ts";

/** What a compaction was made from, which is all that is needed to tell whether it still holds. */
const Coverage = Type.Object({
	/** As `provider/id`. */
	model: Type.String(),
	/** The leaf when it began. */
	leafId: Type.String(),
	firstKeptEntryId: Type.String(),
	/** The size of what is compacted, the previous checkpoint or summary included. */
	tokens: Type.Number(),
	/** It builds on the previous checkpoint. */
	onCheckpoint: Type.Boolean(),
	blockedImages: Type.Boolean(),
	/** It was made with the system prompt as another extension had changed it. */
	promptWasEdited: Type.Boolean(),
});

/** Why there is no checkpoint, and whether the user hears of it: `once` yields to `notifyOnFallback`. */
const Declined = Type.Object({
	type: Type.Literal("declined"),
	reason: Type.Optional(Type.String()),
	notice: Type.Enum(["never", "once", "always"]),
});

const Result = Type.Object({
	coverage: Coverage,
	/** The model's text, without the record. */
	summary: Type.String({ minLength: 1 }),
	native: Type.Union([Type.Object({ type: Type.Literal("checkpoint"), checkpoint: StoredCheckpoint }), Declined]),
	nativeUsage: Type.Optional(StoredUsage),
	portableUsage: Type.Optional(StoredUsage),
	elapsedMs: Type.Number(),
});

export type Coverage = Static<typeof Coverage>;
export type Declined = Static<typeof Declined>;
/** A finished compaction that is not yet an entry. */
export type Result = Static<typeof Result>;

export interface SavedResult {
	/** Of the record that holds it. */
	id: string;
	result: Result;
}

export function declined(reason?: string, notice: Declined["notice"] = reason ? "once" : "never"): Declined {
	return { type: "declined", reason, notice };
}

/** The results that were prepared among these entries, oldest first. */
export function readSavedResults({ entries }: Pick<Branch, "entries">): SavedResult[] {
	return entries.flatMap((entry) =>
		entry.type === "custom" && isNote(entry, "prepared") && Value.Check(Result, entry.data)
			? [{ id: entry.id, result: entry.data }]
			: [],
	);
}
