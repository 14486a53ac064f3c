import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import { type Branch, isUnchangedSince, type ReadonlySessionManager } from "./branch.ts";
import { readDetails, StoredCheckpoint, StoredUsage } from "./details.ts";
import { isNote } from "./notes.ts";

/** What a compaction was made from, which is all that is needed to tell whether it is still valid. */
const Coverage = Type.Object({
	/** As `provider/id`. */
	model: Type.String(),
	/** The leaf when it began. */
	leafId: Type.String(),
	/** The first entry that it did not see. A checkpoint is cut there, and a summary alone may be cut earlier. */
	firstKeptEntryId: Type.String(),
	/** The size of what is compacted, the previous checkpoint or summary included. */
	tokens: Type.Number(),
	/** It builds on the previous checkpoint. */
	onCheckpoint: Type.Boolean(),
	blockedImages: Type.Boolean(),
	/** It was made with the system prompt as another extension had changed it. */
	promptWasEdited: Type.Boolean(),
	/** A digest of the other extensions that could edit its request. */
	editors: Type.Optional(Type.String()),
	/** A digest of the `instructions` setting. */
	instructions: Type.Optional(Type.String()),
	/** For a result made over a break: when the prompt cache was last renewed. */
	idleAt: Type.Optional(Type.Number()),
});

/** Why there is no checkpoint, and whether the user is told. `"notifyOnFallback": false` silences `once`. */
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
	/** The id of the note that holds it. */
	id: string;
	result: Result;
}

export const TOO_LARGE = "the checkpoint would leave too little of the window";

export function declined(reason: string, notice: Declined["notice"] = "once"): Declined {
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

/** The size of the last checkpoint that was made on a branch. */
export interface LastCheckpoint {
	/** The tokens that the provider wrote, without the text that is kept beside them. */
	tokens: number;
	/** If it was discarded as too large: the context's size at the time. */
	tooLargeAt: number | undefined;
}

export function readLastCheckpoint(
	manager: ReadonlySessionManager,
	{ compaction }: Branch,
): LastCheckpoint | undefined {
	for (const entry of compaction ? manager.getBranch(compaction.id).reverse() : []) {
		const details = entry.type === "compaction" ? readDetails(entry.details) : undefined;
		if (entry.type !== "compaction" || !details?.nativeUsage) continue;
		const wasTooLarge = details.fallbackReason === TOO_LARGE;
		if (!details.checkpoint && !wasTooLarge) continue;
		const tokens = Math.min(details.checkpoint?.tokens ?? Infinity, details.nativeUsage.output);
		return { tokens, tooLargeAt: wasTooLarge ? entry.tokensBefore : undefined };
	}
	return undefined;
}

/**
 * Whether a saved result may still be applied. A used one's note can remain among the messages that its compaction
 * kept.
 */
export function hasUnusedResult(branch: Branch): boolean {
	return readSavedResults(branch).some(({ result: { coverage } }) =>
		isUnchangedSince(branch, coverage.leafId, coverage.firstKeptEntryId),
	);
}
