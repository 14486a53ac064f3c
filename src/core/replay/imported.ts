import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { PiModel } from "../../identity/route.ts";
import { type Branch, isConversation, stepsOf } from "../../storage/branch.ts";
import { type Compacted, readCompacted, readContents } from "../../storage/compacted.ts";
import { appendRecord } from "../../storage/records.ts";
import { findWholeCuts } from "../plan/cut.ts";
import type { Session } from "../session.ts";
import { summariseTranscript } from "../summary/transcript.ts";
import { connect } from "../transport/connection.ts";
import { Work } from "../transport/work.ts";
import { resolveReplay } from "./replay.ts";

/** Agent runs in which rebuilding has failed. It is tried again at the next prompt, not at every turn. */
const failedRuns = new WeakSet<AbortSignal>();

/**
 * Prepares a conversation that another extension compacted. If its checkpoint will be replayed, the tail that it
 * covers is dropped here, since a payload has no entry ids. If not, a placeholder gives way to a real summary.
 */
export async function adaptContext(
	session: Session,
	branch: Branch,
	model: PiModel | undefined,
	messages: AgentMessage[],
	signal: AbortSignal | undefined,
): Promise<AgentMessage[]> {
	const compacted = readCompacted(branch);
	if (!compacted?.importedFrom) return messages;
	const isSummary = (message: AgentMessage): boolean =>
		message.role === "compactionSummary" && message.summary === compacted.entry.summary;
	if (messages.filter(isSummary).length !== 1) {
		session.reportRival(compacted.importedFrom);
		session.unplaceable.add(compacted.entry.id);
		return messages;
	}

	const replay = await resolveReplay(session, compacted, model);
	if ("adapter" in replay) {
		const adapted = replay.checkpoint.covers === "whole" ? withoutKeptTail(branch, messages) : messages;
		if (adapted) return adapted;
		session.unplaceable.add(compacted.entry.id);
	}
	const summary = compacted.summary ?? (await rebuildForTurn(session, compacted, signal));
	return messages.map((message) => (summary && isSummary(message) ? { ...message, summary } : message));
}

/** `undefined` if that would part a tool result from its call. */
function withoutKeptTail(branch: Branch, messages: AgentMessage[]): AgentMessage[] | undefined {
	const steps = stepsOf(branch).filter(isConversation);
	const kept = steps.filter((step) => step.kept);
	if (!findWholeCuts(steps)[kept.length]) return undefined;

	// The messages are copies, perhaps edited, so they are known by what an edit leaves alone.
	const keyOf = (message: AgentMessage): string =>
		`${message.role} ${message.timestamp} ${message.role === "toolResult" ? message.toolCallId : ""}`;
	const remaining = Map.groupBy(kept, (step) => keyOf(step.message));
	return messages.filter((message) => !remaining.get(keyOf(message))?.pop());
}

async function rebuildForTurn(
	session: Session,
	compacted: Compacted,
	signal: AbortSignal | undefined,
): Promise<string | undefined> {
	const { model } = session.ctx;
	if (!model || (signal && failedRuns.has(signal))) return undefined;
	const work = new Work(session, signal);
	const stopProgress = work.showProgress("rebuilding the summary");
	try {
		return await rebuildSummary(session, work, model, compacted);
	} catch (error) {
		if (signal) failedRuns.add(signal);
		if (signal?.aborted) return undefined;
		session.notices.alert(
			`The summary could not be rebuilt (${work.describe(error)}), so the model does not see the history before ` +
				"the last compaction. That history is still in the session file, and the next prompt tries again.",
		);
		return undefined;
	} finally {
		stopProgress();
		work.close("compaction_rebuild", "a real summary for a placeholder");
	}
}

/** Summarises the raw entries behind a placeholder, and saves the result on the branch so that it is done once. */
export async function rebuildSummary(
	session: Session,
	work: Work,
	model: PiModel,
	{ entry, importedFrom }: Compacted,
): Promise<string> {
	session.notices.warnOnce(`${importedFrom} left a placeholder, so a real summary is being rebuilt from the history.`);
	const { messages, previousSummary } = historyBehind(session.ctx.sessionManager.getBranch(entry.id));
	if (messages.length === 0 && !previousSummary) throw new Error("the session file lacks the original messages");

	const connection = work.track(await connect(session, model));
	const summary = await summariseTranscript(work, connection, { messages, previousSummary });
	appendRecord(session.pi, "summary", { compactionId: entry.id, summary });
	return summary;
}

/** What the last entry of `path` compacted: the newest real summary before it, and the messages from there to its cut. */
function historyBehind(path: SessionEntry[]): { messages: AgentMessage[]; previousSummary: string | undefined } {
	const compactions = path.filter((entry) => entry.type === "compaction");
	const cutId = compactions.pop()?.firstKeptEntryId;
	const real = compactions.findLast((entry) => readContents(entry, path).summary !== undefined);
	// With the compactions blanked out, Pi's projection applies the context edits and drops nothing else.
	const entries = path
		.slice(
			Math.max(
				0,
				path.findIndex((entry) => entry.id === real?.firstKeptEntryId),
			),
		)
		.map((entry): SessionEntry => (entry.type === "compaction" ? { ...entry, type: "custom", customType: "" } : entry));
	const cut = entries.findIndex((entry) => entry.id === cutId);
	const covered = new Set(entries.slice(0, cut < 0 ? undefined : cut).map((entry) => entry.id));
	const steps = stepsOf({ entries, compaction: undefined }).filter(
		(step) => isConversation(step) && covered.has(step.id),
	);
	return { messages: steps.map((step) => step.message), previousSummary: real && readContents(real, path).summary };
}
