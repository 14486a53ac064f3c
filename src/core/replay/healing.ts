import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import { readBranch } from "../../storage/branch.ts";
import { readCompacted } from "../../storage/compacted.ts";
import { appendRecord } from "../../storage/records.ts";
import type { Session } from "../session.ts";
import type { Request } from "../turns/turns.ts";

const REFUSED = "the provider refused it";

/** From here on this branch uses the summary. Returns false if that compaction has been superseded or retired. */
export function retire(session: Session, compactionId: string | undefined, reason: string): boolean {
	const compacted = readCompacted(readBranch(session.ctx.sessionManager));
	if (!compacted || compacted.entry.id !== compactionId || compacted.retired !== undefined) return false;
	appendRecord(session.pi, "retired", { compactionId, reason });
	session.carrying = "summary";
	session.showStatus();
	return true;
}

export function retireWithNotice(session: Session, compactionId: string | undefined, reason = REFUSED): boolean {
	const retired = retire(session, compactionId, reason);
	if (retired) session.warn(`The checkpoint was retired, because ${reason}. The text summary is used from here on.`);
	return retired;
}

/** After a failed request that carried a checkpoint: if the checkpoint is to blame, finish the turn on the summary. */
export function heal(session: Session, { replayedBy, compactionId }: Request, reply: AssistantMessage): void {
	const isOverflow = isContextOverflow(reply);
	if (isOverflow || replayedBy?.isRefusal(reply.errorMessage ?? "")) {
		const reason = isOverflow ? "it no longer fits the window" : REFUSED;
		// Pi answers an overflow by compacting and a transient error by retrying. The checkpoint goes only if that fails.
		if (isFinalError(reply)) retireWithNotice(session, compactionId, reason);
		resumeTurn(session, reply, () => retireWithNotice(session, compactionId, reason));
	} else if (isFinalError(reply) && failedBefore(session)) {
		// No adapter knows every wording. A turn that then succeeds without the checkpoint proves it refused.
		resumeTurn(session, reply, () => {
			session.withheld = compactionId;
		});
	}
}

function isFinalError(reply: AssistantMessage): boolean {
	return reply.stopReason === "error" && !isContextOverflow(reply) && !isRetryableAssistantError(reply);
}

/** Pi saves the reply that has just failed only after `message_end`, so the last one on the branch is the one before. */
function failedBefore({ ctx }: Session): boolean {
	const previous = readBranch(ctx.sessionManager)
		.entries.flatMap((entry) => (entry.type === "message" && entry.message.role === "assistant" ? [entry.message] : []))
		.at(-1);
	return previous !== undefined && isFinalError(previous);
}

/** If the run is about to end on `reply`, changes course, omits that reply and has Pi ask again. */
function resumeTurn(session: Session, reply: AssistantMessage, changeCourse: () => void): void {
	// Any handler of this event makes Pi rebuild the whole branch, so there is one only while it is needed.
	const stopSettling = session.pi.on("agent_before_settle", (event) => {
		stopSettling();
		const last = readBranch(session.ctx.sessionManager).entries.findLast((entry) => entry.type === "message");
		if (last?.message !== reply) return undefined;
		changeCourse();
		const omission = { type: "context_edit", targetId: last.id, replacement: null } as const;
		return { entries: [...event.entries, omission], continue: true };
	});
	const stopSettled = session.pi.on("agent_settled", () => {
		stopSettling();
		stopSettled();
		session.withheld = undefined;
	});
}
