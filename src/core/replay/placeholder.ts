import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import { type Compacted, readContents } from "../../storage/compacted.ts";
import { stepsBefore } from "../../storage/history.ts";
import { withoutRecord } from "../compaction/record.ts";
import { summariseTranscript, type Transcript } from "../compaction/transcript.ts";
import type { Host } from "../pi/host.ts";
import type { Connector } from "../provider/connector.ts";
import { RequestGroup } from "../provider/request-group.ts";

/** Agent runs in which rebuilding has failed. It is tried again at the next prompt, not at every turn. */
const failedRuns = new WeakSet<AbortSignal>();

/** Summarises the raw entries behind a placeholder, and saves the result on the branch so that it is done once. */
export async function rebuildSummary(
	{ journal, ctx, notices }: Host,
	requests: RequestGroup,
	model: PiModel,
	{ entry, importedFrom }: Compacted,
): Promise<string> {
	notices.warnOnce(`${importedFrom} left a placeholder, so a real summary is being rebuilt from the history.`);
	const history = historyBehind(ctx.sessionManager.getBranch(entry.id));
	if (history.messages.length === 0 && !history.previousSummary) {
		throw new Error("the session file lacks the original messages");
	}
	const summary = await summariseTranscript(requests, model, { ...history, thinkingLevel: ctx.thinkingLevel });
	journal.append("summary", { compactionId: entry.id, summary });
	return summary;
}

/** The same for a turn, which goes ahead without a summary if it must. */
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

/** What the last entry of `path` compacted: the newest real summary before it, and the messages from there to its cut. */
function historyBehind(path: SessionEntry[]): Pick<Transcript, "messages" | "previousSummary"> {
	const compactions = path.filter((entry) => entry.type === "compaction");
	const cutId = compactions.pop()?.firstKeptEntryId;
	const real = compactions.findLast((entry) => readContents(entry, path).summary !== undefined);
	const start = path.findIndex((entry) => entry.id === real?.firstKeptEntryId);
	const messages = stepsBefore(path.slice(Math.max(0, start)), cutId).map((step) => step.message);
	return { messages, previousSummary: real && withoutRecord(real.summary) };
}
