import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Branch, isFinishedReply } from "../../storage/branch.ts";
import { addMarks, idsWhere, isWithheld, type Marks, readMarks } from "../../storage/marks.ts";
import { isNote } from "../../storage/notes.ts";
import type { Journal } from "../pi/journal.ts";

/** Tracks which entries other extensions hide, and saves that in notes, which are the only evidence after a restart. */
export class Hiding {
	/** The entries that are not sent whole now. */
	readonly hiddenIds: Set<string>;
	readonly #journal: Journal;
	readonly #marks: Marks;
	/**
	 * Since this time, an entry without a mark was sent whole in every request. What earlier requests held is unknown.
	 */
	#watchedSince: number | undefined;

	constructor(journal: Journal, entries: readonly SessionEntry[]) {
		this.#journal = journal;
		this.#marks = readMarks(entries);
		this.hiddenIds = idsWhere(this.#marks, ({ isHidden }) => isHidden);
		const watching = entries.find((entry) => entry.type === "custom" && isNote(entry, "watching"));
		this.#watchedSince = watching && Date.parse(watching.timestamp);
	}

	withheldFrom(provider: string): Set<string> {
		return idsWhere(this.#marks, (mark) => isWithheld(mark, provider));
	}

	noteWatching(): void {
		if (this.#watchedSince !== undefined) return;
		this.#watchedSince = Date.now();
		this.#journal.append("watching", {});
	}

	markHidden(altered: readonly string[], provider: string, branch: Branch): void {
		const isNewlyHidden = (id: string): boolean => !this.hiddenIds.has(id);
		const ids = altered.filter(isNewlyHidden);
		if (ids.length === 0) return;
		const had = providersThatHad(branch, this.#watchedSince ?? Infinity);
		// Once an entry has a mark, its notes say who has had it.
		const reachedBy = (id: string): string[] => (this.#marks.has(id) ? [] : (had.get(id) ?? []));
		for (const group of Map.groupBy(ids, (id) => reachedBy(id).toSorted().join()).values()) {
			this.#save("hidden", { ids: group, provider, reached: reachedBy(group[0] ?? "") });
		}
	}

	markShown(unaltered: readonly string[], provider: string): void {
		const ids = unaltered.filter((id) => {
			const mark = this.#marks.get(id);
			return mark && (mark.isHidden || isWithheld(mark, provider));
		});
		if (ids.length > 0) this.#save("shown", { ids, provider });
	}

	#save(kind: "hidden" | "shown", note: { ids: string[]; provider: string; reached?: string[] }): void {
		this.#journal.append(kind, note);
		addMarks(this.#marks, kind, note);
		for (const id of note.ids) this.hiddenIds[kind === "hidden" ? "add" : "delete"](id);
	}
}

/** For each entry, the providers that have answered a request that held it as it now stands. */
function providersThatHad({ entries }: Branch, since: number): Map<string, string[]> {
	const had = new Map<string, string[]>();
	let providers: string[] = [];
	for (const entry of entries.toReversed()) {
		had.getOrInsert(entry.type === "context_edit" ? entry.targetId : entry.id, providers);
		if (entry.type !== "message" || entry.message.role !== "assistant") continue;
		const { provider } = entry.message;
		const isWatched = isFinishedReply(entry.message) && Date.parse(entry.timestamp) >= since;
		if (isWatched && !providers.includes(provider)) providers = [...providers, provider];
	}
	return had;
}
