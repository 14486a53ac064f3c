import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import { type Compacted, readContents } from "../../storage/compacted.ts";
import { stepsBefore } from "../../storage/history.ts";
import { appendRecord } from "../../storage/records.ts";
import type { Host } from "../host/host.ts";
import type { Line } from "../line/line.ts";
import type { Lines } from "../lines.ts";
import { withoutRecord } from "../make/record.ts";
import { summariseTranscript } from "../make/transcript.ts";

/** Agent runs in which rebuilding has failed. It is tried again at the next prompt, not at every turn. */
const failedRuns = new WeakSet<AbortSignal>();

/** Summarises the raw entries behind a placeholder, and saves the result on the branch so that it is done once. */
export async function rebuildSummary(
	host: Host,
	line: Line,
	model: PiModel,
	{ entry, importedFrom }: Compacted,
): Promise<string> {
	host.notices.warnOnce(`${importedFrom} left a placeholder, so a real summary is being rebuilt from the history.`);
	const { sessionManager, thinkingLevel } = host.ctx;
	const { messages, previousSummary } = historyBehind(sessionManager.getBranch(entry.id));
	if (messages.length === 0 && !previousSummary) throw new Error("the session file lacks the original messages");

	const summary = await summariseTranscript(line, await line.connect(model), {
		messages,
		previousSummary,
		thinkingLevel,
	});
	appendRecord(host.pi, "summary", { compactionId: entry.id, summary });
	return summary;
}

/** The same for a turn, which goes ahead without a summary if it must. */
export async function rebuildForTurn(host: Host, lines: Lines, compacted: Compacted): Promise<string | undefined> {
	const { model, signal } = host.ctx;
	if (!model || (signal && failedRuns.has(signal))) return undefined;
	const line = lines.open(model);
	if (signal) line.stopOn(signal);
	try {
		return await lines.showProgress(line, "rebuilding the summary", rebuildSummary(host, line, model, compacted));
	} catch (error) {
		if (signal) failedRuns.add(signal);
		if (signal?.aborted) return undefined;
		host.notices.alert(
			`The summary could not be rebuilt (${line.describe(error)}), so the model does not see the history before ` +
				"the last compaction. That history is still in the session file, and the next prompt tries again.",
		);
		return undefined;
	} finally {
		lines.close(line, "compaction_rebuild", "a real summary for a placeholder");
	}
}

/** What the last entry of `path` compacted: the newest real summary before it, and the messages from there to its cut. */
function historyBehind(path: SessionEntry[]): { messages: AgentMessage[]; previousSummary: string | undefined } {
	const compactions = path.filter((entry) => entry.type === "compaction");
	const cutId = compactions.pop()?.firstKeptEntryId;
	const real = compactions.findLast((entry) => readContents(entry, path).summary !== undefined);
	const start = path.findIndex((entry) => entry.id === real?.firstKeptEntryId);
	const messages = stepsBefore(path.slice(Math.max(0, start)), cutId).map((step) => step.message);
	return { messages, previousSummary: real && withoutRecord(real.summary) };
}
