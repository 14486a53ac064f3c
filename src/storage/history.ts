import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { isConversation, type Step, stepsOf } from "./branch.ts";
import { isNote } from "./notes.ts";

const Ids = Type.Object({ ids: Type.Array(Type.String()) });

/** The conversation along a path of entries as if it had never been compacted, with Pi's context edits applied. */
export function uncompactedSteps(path: readonly SessionEntry[]): Step[] {
	const entries = path.map(
		(entry): SessionEntry => (entry.type === "compaction" ? { ...entry, type: "custom", customType: "" } : entry),
	);
	return stepsOf({ entries, compaction: undefined }).filter(isConversation);
}

/** The part of that conversation which precedes an entry: all of it, if the entry is not on the path. */
export function stepsBefore(path: readonly SessionEntry[], entryId: string | undefined): Step[] {
	const end = path.findIndex((entry) => entry.id === entryId);
	const later = new Set(end < 0 ? [] : path.slice(end).map((entry) => entry.id));
	return uncompactedSteps(path).filter((step) => !later.has(step.id));
}

/** The entries that another extension was last seen to keep from the model. Give it the whole session, every branch. */
export function readHiddenIds(entries: readonly SessionEntry[]): Set<string> {
	const hidden = new Set<string>();
	entries.forEach((entry, index) => {
		if (entry.type !== "custom") return;
		if (isNote(entry, "hidden")) {
			const ids = Value.Check(Ids, entry.data) ? entry.data.ids : entries.slice(0, index).map(({ id }) => id);
			for (const id of ids) hidden.add(id);
		} else if (isNote(entry, "shown") && Value.Check(Ids, entry.data)) {
			for (const id of entry.data.ids) hidden.delete(id);
		}
	});
	return hidden;
}

/** The texts that the user typed, as opposed to summaries and extensions' messages that travel in the user role. */
export function typedPrompts(path: readonly SessionEntry[]): Set<string> {
	const texts = uncompactedSteps(path).flatMap(({ message }) => {
		if (message.role !== "user") return [];
		if (typeof message.content === "string") return [message.content];
		return message.content.flatMap((part) => (part.type === "text" ? [part.text] : []));
	});
	return new Set(texts);
}
