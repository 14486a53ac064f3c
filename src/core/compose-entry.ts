import { stepsBefore } from "../storage/history.ts";
import type { Result } from "../storage/result.ts";
import { buildEntry, type Circumstances, type Entry } from "./compaction/entry.ts";
import type { Snapshot } from "./policy/snapshot.ts";
import type { Services } from "./services.ts";

/** Gathers what the record needs from the session, and builds the entry that Pi saves for a result. */
export async function composeEntry(
	{ host }: Pick<Services, "host" | "screen" | "observer">,
	result: Result,
	snapshot: Snapshot,
	circumstances: Omit<Circumstances, "history" | "hiddenIds">,
): Promise<Entry> {
	const history = stepsBefore(host.ctx.sessionManager.getBranch(), result.coverage.firstKeptEntryId);
	return buildEntry(result, snapshot, { ...circumstances, history, hiddenIds: snapshot.hiddenIds });
}
