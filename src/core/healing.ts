import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import { readBranch } from "../storage/branch.ts";
import { readCompacted } from "../storage/compacted.ts";
import { appendRecord } from "../storage/records.ts";
import type { Session } from "./session.ts";
import type { Request } from "./turns.ts";

export const REFUSED = "the provider refused it";

/** From here on this branch uses the summary. Returns false if that compaction has been superseded or retired. */
export function retire(session: Session, compactionId: string | undefined, reason: string): boolean {
	const compacted = readCompacted(readBranch(session.ctx.sessionManager));
	if (!compacted || compacted.entry.id !== compactionId || compacted.retired !== undefined) return false;
	appendRecord(session.pi, "retired", { compactionId, reason });
	session.carrying = "summary";
	session.showStatus();
	return true;
}

export function retireWithNotice(session: Session, compactionId: string | undefined, reason: string): boolean {
	const retired = retire(session, compactionId, reason);
	if (retired) session.warn(`The checkpoint was retired, because ${reason}. The text summary is used from here on.`);
	return retired;
}

/** After a failed request that carried a checkpoint: if the checkpoint is to blame, finish the turn on the summary. */
export function heal(session: Session, { replayedBy, compactionId }: Request, reply: AssistantMessage): void {
	const isOverflow = isContextOverflow(reply);
	if (!isOverflow && !replayedBy?.isRefusal(reply.errorMessage ?? "")) return;
	const reason = isOverflow ? "it no longer fits the window" : REFUSED;
	// Pi answers an overflow by compacting and a transient error by retrying. The checkpoint goes only if that fails.
	const piTriesFirst = isOverflow || isRetryableAssistantError(reply);
	const isRetired = !piTriesFirst && retireWithNotice(session, compactionId, reason);

	// Any handler of this event makes Pi rebuild the whole branch, so there is one only while it is needed.
	const stopSettling = session.pi.on("agent_before_settle", (event) => {
		stop();
		const last = readBranch(session.ctx.sessionManager).entries.findLast((entry) => entry.type === "message");
		if (last?.message !== reply || !(isRetired || retireWithNotice(session, compactionId, reason))) return undefined;
		const omission = { type: "context_edit", targetId: last.id, replacement: null } as const;
		return { entries: [...event.entries, omission], continue: true };
	});
	const stopSettled = session.pi.on("agent_settled", () => stop());
	function stop(): void {
		stopSettling();
		stopSettled();
	}
}
