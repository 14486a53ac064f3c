import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Payload } from "../contract.ts";
import { modelName } from "../identity/route.ts";
import { isRateLimit } from "../provider-errors.ts";
import { isFinishedReply } from "../storage/branch.ts";
import type { SentRequest } from "./policy/snapshot.ts";
import { wasLeftUnread } from "./policy/unread.ts";
import { resumeTurn } from "./replay/healing.ts";
import type { Services } from "./services.ts";
import { currentSituation } from "./take-snapshot.ts";

/** For the provider to notice that our requests have closed. */
const GIVE_WAY_MS = 100;

/** Runs in place of Pi's payload hooks: the checkpoint goes in before all of them, and the result is seen after all. */
export async function sendTurn({ host, observer, replayer }: Services, payload: Payload): Promise<Payload> {
	const { model } = observer;
	const { branch } = host;
	// Unlike a hook's, an error here would fail the user's turn.
	const outgoing = model && (await replayer.finishRequest(payload, model).catch(() => undefined));
	if (!outgoing) return host.neighbours.editPayload(payload);
	observer.noteRequest(model, branch, outgoing);
	return outgoing.payload;
}

/** Learns what a reply says about the request that it answers. */
export async function noteReply(services: Services, reply: AssistantMessage): Promise<void> {
	const { observer, replayer } = services;
	const request = observer.noteReply(reply);
	if (!request) return;
	if (isFinishedReply(reply)) {
		replayer.noteSuccess(request);
		noticeUnreadCheckpoint(services, request, reply);
	} else if (reply.stopReason === "error") {
		replayer.heal(request, reply);
		if (isRateLimit(reply.errorMessage ?? "")) await giveWay(services, request, reply);
	}
}

function noticeUnreadCheckpoint(
	services: Services,
	{ replayed, model }: SentRequest,
	{ usage }: AssistantMessage,
): void {
	const { host, routes, observer } = services;
	if (!replayed || replayed.besideSummary) return;
	if (!wasLeftUnread(currentSituation(host, model), usage, observer.observed.hiddenIds)) return;
	routes.noteUnread(model);
	host.warn(
		`${modelName(model)} seems not to have read the checkpoint, so the summary is sent beside it from here on.`,
	);
}

/** A provider that takes few requests at once has turned the user's away, perhaps because ours held its place. */
async function giveWay({ host, routes, slot }: Services, request: SentRequest, reply: AssistantMessage): Promise<void> {
	if (!slot.hasRunAheadSince(request.sentAt)) return;
	routes.noteBusy(request.model);
	if (slot.state.type === "running") slot.drop("a turn needed its place");
	resumeTurn(host, reply);
	await sleep(GIVE_WAY_MS);
}
