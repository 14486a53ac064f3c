import type { CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { isNote } from "./notes.ts";

const MarkNote = Type.Object({
	ids: Type.Array(Type.String()),
	provider: Type.Optional(Type.String()),
	reached: Type.Optional(Type.Array(Type.String())),
});

/** What is known of an entry that another extension has hidden at some time. */
export interface Mark {
	/** The last request that should have held it whole did not. */
	isHidden: boolean;
	/** The providers that it was hidden from. */
	hiddenFrom: ReadonlySet<string>;
	/** The providers that have had it whole. */
	reached: ReadonlySet<string>;
}

export type Marks = Map<string, Mark>;

/** The marks by entry id. Give it the whole session, every branch. */
export function readMarks(entries: readonly SessionEntry[]): Marks {
	const marks: Marks = new Map();
	entries.forEach((entry, index) => {
		const kind = entry.type === "custom" && kindOf(entry);
		if (!kind) return;
		if (Value.Check(MarkNote, entry.data)) addMarks(marks, kind, entry.data);
		else if (kind === "hidden") addMarks(marks, kind, { ids: entries.slice(0, index).map(({ id }) => id) });
	});
	return marks;
}

export function addMarks(marks: Marks, kind: "hidden" | "shown", note: Type.Static<typeof MarkNote>): void {
	const { ids, provider, reached = [] } = note;
	const isHidden = kind === "hidden";
	for (const id of ids) {
		// An older release's note names no provider, so it applies to all of them and replaces what was known.
		const earlier = provider === undefined ? undefined : marks.get(id);
		const named = provider === undefined ? [] : [provider];
		marks.set(id, {
			isHidden,
			hiddenFrom: new Set([...(earlier?.hiddenFrom ?? []), ...(isHidden ? named : [])]),
			reached: new Set([...(earlier?.reached ?? []), ...(isHidden ? reached : named)]),
		});
	}
}

/** Text that a provider has already had was only pruned. Any other hidden text may have been redacted. */
export function isWithheld({ isHidden, hiddenFrom, reached }: Mark, provider: string): boolean {
	return !reached.has(provider) && (isHidden || hiddenFrom.has(provider));
}

export function idsWhere(marks: Marks, test: (mark: Mark) => boolean): Set<string> {
	return new Set(marks.entries().flatMap(([id, mark]) => (test(mark) ? [id] : [])));
}

function kindOf(note: CustomEntry): "hidden" | "shown" | undefined {
	return (["hidden", "shown"] as const).find((kind) => isNote(note, kind));
}
