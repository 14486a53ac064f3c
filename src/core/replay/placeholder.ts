import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import type { Step } from "../../storage/branch.ts";
import { type Compacted, readContents } from "../../storage/compacted.ts";
import { readHiddenIds, stepsBefore } from "../../storage/history.ts";
import { withoutRecord } from "../compaction/record.ts";
import { summariseTranscript } from "../compaction/transcript.ts";
import type { Host } from "../pi/host.ts";
import type { Connector } from "../provider/connector.ts";
import { RequestGroup } from "../provider/request-group.ts";
import { createScreen } from "./screen.ts";

/** Agent runs in which rebuilding has failed. It is tried again at the next prompt, not at every turn. */
const failedRuns = new WeakSet<AbortSignal>();

/** Summarises the raw entries behind a placeholder, and saves the result on the branch so that it is done once. */
export async function rebuildSummary(
	{ journal, ctx, notices, neighbours }: Host,
	requests: RequestGroup,
	model: PiModel,
	{ entry, importedFrom }: Compacted,
): Promise<string> {
	notices.warnOnce(`${importedFrom} left a placeholder, so a real summary is being rebuilt from the history.`);
	const { steps, previousSummary } = historyBehind(entry, ctx.sessionManager.getBranch());
	if (steps.length === 0 && !previousSummary) throw new Error("the session file lacks the original messages");

	// Pi alone would never send this history again, so none of it may bypass a redactor.
	const screen = createScreen({ neighbours, ctx }, requests);
	const hiddenIds = readHiddenIds(ctx.sessionManager.getEntries());
	const messages: AgentMessage[] = [];
	for (const { id, message } of steps) {
		const shown = hiddenIds.has(id) ? undefined : await screen(message);
		if (shown) messages.push(shown);
	}
	const transcript = { messages, previousSummary, thinkingLevel: ctx.thinkingLevel };
	const summary = await summariseTranscript(requests, model, transcript);
	journal.append("summary", { compactionId: entry.id, summary });
	return summary;
}

/** `rebuildSummary` for a turn, which goes ahead without a summary if that fails. */
export async function rebuildForTurn(
	host: Host,
	connector: Connector,
	compacted: Compacted,
): Promise<string | undefined> {
	const { model, signal } = host.ctx;
	if (!model || (signal && failedRuns.has(signal))) return undefined;
	const requests = new RequestGroup(host, connector, model);
	if (signal) requests.stopOn(signal);
	try {
		return await requests.showProgress("rebuilding the summary", rebuildSummary(host, requests, model, compacted));
	} catch (error) {
		if (signal) failedRuns.add(signal);
		if (signal?.aborted) return undefined;
		host.notices.alert(
			`The summary could not be rebuilt (${requests.describe(error)}), so the model does not see the history before ` +
				"the last compaction. That history is still in the session file, and the next prompt tries again.",
		);
		return undefined;
	} finally {
		requests.close("compaction_rebuild", "a real summary for a placeholder");
	}
}

/** What an entry compacted: the newest real summary before it, and the messages from there to its cut. */
function historyBehind(
	{ id, firstKeptEntryId }: CompactionEntry,
	path: SessionEntry[],
): { steps: Step[]; previousSummary: string | undefined } {
	const compactions = path.filter((entry) => entry.type === "compaction").filter((entry) => entry.id !== id);
	const cutId = path.some((entry) => entry.id === firstKeptEntryId) ? firstKeptEntryId : id;
	const real = compactions.findLast((entry) => readContents(entry, path).summary !== undefined);
	const start = path.findIndex((entry) => entry.id === real?.firstKeptEntryId);
	const steps = stepsBefore(path.slice(Math.max(0, start)), cutId);
	return { steps, previousSummary: real && withoutRecord(real.summary) };
}
