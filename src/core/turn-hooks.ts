import { setImmediate } from "node:timers/promises";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { calculateContextTokens } from "@earendil-works/pi-coding-agent";
import type { Payload } from "../contract.ts";
import { lazy } from "../lazy.ts";
import { isFinishedReply, readBranch } from "../storage/branch.ts";
import { appendRecord } from "../storage/records.ts";
import { stringsOf } from "../strings.ts";
import type { Session } from "./session.ts";
import type { Request, Turn } from "./turns/turns.ts";

// Nothing below is loaded until a conversation is about to be compacted, or has been.
const replay = lazy(() => import("./replay/replay.ts"));
const imported = lazy(() => import("./replay/imported.ts"));
const healing = lazy(() => import("./replay/healing.ts"));
const prepareAhead = lazy(() => import("./prepare-ahead.ts"));

export async function onContext(
	session: Session,
	messages: AgentMessage[],
): Promise<{ messages: AgentMessage[] } | undefined> {
	const branch = readBranch(session.ctx.sessionManager);
	if (!branch.compaction) return undefined;
	const model = session.turns.provenModel(session.ctx.model);
	const adapted = await (await imported()).adaptContext(session, branch, model, messages, session.ctx.signal);
	session.turns.lacksKeptTail = adapted.length < messages.length;
	return { messages: adapted };
}

export async function onRequest(session: Session, body: unknown): Promise<Payload | undefined> {
	const model = session.turns.provenModel(session.ctx.model);
	if (!model || typeof body !== "object" || body === null) return undefined;
	const payload = body as Payload;
	const branch = readBranch(session.ctx.sessionManager);
	const replayed = branch.compaction && (await (await replay()).replayInto(session, branch, model, payload));
	session.turns.noteRequest({
		model,
		payload,
		leafId: branch.entries.at(-1)?.id ?? null,
		compactionId: branch.compaction?.id,
		replayedBy: replayed?.adapter,
		lacksKeptTail: session.turns.lacksKeptTail,
		blockedImages: session.pi.getSettings().images?.blockImages ?? false,
		sentAt: Date.now(),
	});
	return replayed?.payload;
}

export async function onMessageEnd(session: Session, message: AgentMessage): Promise<void> {
	if (message.role !== "assistant") return;
	const request = session.turns.takeRequest();
	if (!request) return;
	const sent = stringsOf(request.payload);
	noteHiddenText(session, request, sent);

	if (isFinishedReply(message)) {
		if (session.withheld) (await healing()).retireWithNotice(session, session.withheld);
		const characters = sent.reduce((sum, text) => sum + text.length, 0);
		onReply(session, { ...request, reply: message, tokens: calculateContextTokens(message.usage), characters });
	} else if (request.replayedBy && message.stopReason === "error") {
		(await healing()).heal(session, request, message);
	}
}

function onReply(session: Session, turn: Turn): void {
	const { enabled, threshold, keepRecentTokens } = session.limits(turn.model);
	session.turns.remember(turn, keepRecentTokens);
	session.forecast.observe(turn);

	const isNear = turn.tokens + session.forecast.lead(threshold) >= threshold;
	const wasFreshBranch = session.isFreshBranch;
	session.isFreshBranch = false;
	if (!enabled || !isNear || wasFreshBranch || !session.settings.prepareAhead || isLastWord(session, turn.reply))
		return;

	// Pi saves the reply once this handler has returned. If preparing fails, the compaction itself will say why.
	session.preparing = Promise.all([prepareAhead(), session.preparing, setImmediate()])
		.then(([{ prepare }]) => prepare(session, Math.max(0, threshold - turn.tokens)))
		.catch(() => undefined);
}

/** Without a UI, the process ends after a final answer. */
function isLastWord(session: Session, reply: AssistantMessage): boolean {
	return reply.stopReason !== "toolUse" && (session.ctx.mode === "print" || session.ctx.mode === "json");
}

/** After a restart no request has been seen, so only a note can say that the branch is not what the model gets. */
function noteHiddenText(session: Session, { model, lacksKeptTail, blockedImages }: Request, sent: string[]): void {
	if (session.hidesText) return;
	const sendsImages = model.input.includes("image") && !blockedImages;
	const branch = readBranch(session.ctx.sessionManager);
	session.hidesText = session.hiddenText.isAnythingHidden(branch, sent, lacksKeptTail, sendsImages);
	if (session.hidesText) appendRecord(session.pi, "hidden", {});
}

export async function onRouteChange(session: Session, changed: "branch" | "model"): Promise<void> {
	session.discardPrepared(`the ${changed} changed`);
	session.isFreshBranch ||= changed === "branch";
	const branch = readBranch(session.ctx.sessionManager);
	if (branch.compaction) return (await replay()).announceRoute(session, branch, changed === "model");
	session.carrying = undefined;
	session.showStatus();
}
