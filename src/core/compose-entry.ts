import { readInjectedIds, stepsBefore } from "../storage/history.ts";
import type { Result } from "../storage/result.ts";
import { buildEntry, type Circumstances, type Entry } from "./compaction/entry.ts";
import type { Snapshot } from "./policy/snapshot.ts";
import type { Services } from "./services.ts";

/** Gathers what the record needs from the session, and builds the entry that Pi saves for a result. */
export async function composeEntry(
	{ host }: Pick<Services, "host" | "screen" | "observer">,
	result: Result,
	snapshot: Snapshot,
	circumstances: Omit<Circumstances, "history" | "withheldIds" | "injectedIds">,
): Promise<Entry> {
	const path = host.ctx.sessionManager.getBranch();
	const history = stepsBefore(path, result.coverage.firstKeptEntryId);
	return buildEntry(result, snapshot, {
		...circumstances,
		history,
		withheldIds: snapshot.hiddenIds,
		injectedIds: readInjectedIds(path),
	});
}
