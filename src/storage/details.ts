import type { Usage } from "@earendil-works/pi-ai";
import { type Static, Type } from "typebox";
import { Value } from "typebox/value";

export const FORMAT = { format: "pi-provider-compaction", version: 1 } as const;

export const StoredCheckpoint = Type.Object({
	protocol: Type.String(),
	identity: Type.Object({
		provider: Type.String(),
		api: Type.String(),
		digests: Type.Record(Type.String(), Type.String()),
	}),
	/** The model that made it, for display. */
	model: Type.String(),
	tokens: Type.Number(),
	state: Type.Unknown(),
});

export const StoredUsage = Type.Unsafe<Usage>(
	Type.Object({
		input: Type.Number(),
		cacheRead: Type.Number(),
		cacheWrite: Type.Number(),
		cost: Type.Object({ total: Type.Number() }),
	}),
);

const FileLists = Type.Object({ readFiles: Type.Array(Type.String()), modifiedFiles: Type.Array(Type.String()) });

const RecordPlace = Type.Enum(["before-kept", "before-prompt"]);

/** The `details` of a compaction entry written by this extension. */
const Details = Type.Object({
	format: Type.Literal(FORMAT.format),
	version: Type.Literal(FORMAT.version),
	checkpoint: Type.Optional(StoredCheckpoint),
	/** Why there is no checkpoint. */
	fallbackReason: Type.Optional(Type.String()),
	nativeUsage: Type.Optional(StoredUsage),
	portableUsage: Type.Optional(StoredUsage),
	...FileLists.properties,
	/** The part of the record that the checkpoint lacks. It is sent when the checkpoint replaces the summary. */
	recordBeside: Type.Optional(Type.String()),
	/**
	 * Where `recordBeside` goes: before the kept messages, or before the first prompt after them. If unset, at the entry.
	 */
	recordPlace: Type.Optional(RecordPlace),
	/** The previous compaction's record stood among the kept messages, so their thinking is no longer valid. */
	removesRecord: Type.Optional(Type.Boolean()),
	/** What caused it: Pi's `threshold`, `overflow` or `manual`, or our `compactAt` or `compactWhenIdle`. */
	reason: Type.Optional(Type.String()),
	/** The `prepared` note that it was made from. Its cost was added to the session's totals then. */
	preparedId: Type.Optional(Type.String()),
	tokensAfter: Type.Number(),
	elapsedMs: Type.Number(),
	waitedMs: Type.Number(),
});

export type StoredCheckpoint = Static<typeof StoredCheckpoint>;
export type RecordPlace = Static<typeof RecordPlace>;
export type FileLists = Static<typeof FileLists>;
export type Details = Static<typeof Details>;

/** Our details, or `undefined` if they are someone else's, damaged or of a newer version. */
export function readDetails(details: unknown): Details | undefined {
	return Value.Check(Details, details) ? details : undefined;
}

/** The file lists, which Pi and most extensions store under the same two names. */
export function readFileLists(details: unknown): FileLists {
	return Value.Check(FileLists, details) ? details : { readFiles: [], modifiedFiles: [] };
}
