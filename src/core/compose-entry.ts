import { stepsFrom } from "../storage/branch.ts";
import { readInjectedIds, stepsBefore } from "../storage/history.ts";
import type { Result } from "../storage/result.ts";
import { buildEntry, type Circumstances, type Entry, type Gathered } from "./compaction/entry.ts";
import type { Snapshot } from "./policy/snapshot.ts";
import { answeringModel } from "./replay/answering-model.ts";
import { choosePlace, isRecordAmong } from "./replay/record-place.ts";
import { screenPrompts } from "./replay/screen.ts";
import type { Services } from "./services.ts";

/** Gathers what the record needs from the session, and builds the entry that Pi saves for a result. */
export async function composeEntry(
	{ host, screen, observer }: Pick<Services, "host" | "screen" | "observer">,
	result: Result,
	snapshot: Snapshot,
	circumstances: Omit<Circumstances, keyof Gathered>,
): Promise<Entry> {
	const { branch, compacted, hiddenIds } = snapshot;
	const { firstKeptEntryId } = result.coverage;
	const path = host.ctx.sessionManager.getBranch();
	const withheld = observer.withheldFrom((answeringModel(host.ctx) ?? snapshot.model).provider);
	const { history, withheldIds } = await screenPrompts(screen, stepsBefore(path, firstKeptEntryId), withheld);
	// The file lists take their paths from replies, so a redacted reply is withheld. One that was only pruned passes.
	for (const { id, message } of snapshot.steps) {
		const isInDoubt = message.role === "assistant" && hiddenIds.has(id) && !withheldIds.has(id);
		if (isInDoubt && (await screen(message)) !== message) withheldIds.add(id);
	}
	const tail = stepsFrom(branch, firstKeptEntryId) ?? [];
	return buildEntry(result, snapshot, {
		...circumstances,
		history,
		withheldIds,
		injectedIds: readInjectedIds(path),
		recordPlace: choosePlace(tail),
		removesRecord: isRecordAmong(tail, branch, compacted?.details) || undefined,
	});
}
