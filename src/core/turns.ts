import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Payload } from "../contract.ts";
import { isRateLimit } from "../provider-errors.ts";
import { isFinishedReply } from "../storage/branch.ts";
import type { SentRequest } from "./policy/snapshot.ts";
import { resumeTurn } from "./replay/healing.ts";
import type { Services } from "./services.ts";

/** Time for the provider to notice that our requests have closed. */
const GIVE_WAY_MS = 100;

/** Runs in place of Pi's payload hooks: inserts the checkpoint, runs the hooks, and notes the final request. */
export async function sendTurn(
	{ host, observer, replayer }: Pick<Services, "host" | "observer" | "replayer">,
	payload: Payload,
): Promise<Payload> {
	const { model } = observer;
	const { branch } = host;
	// Pi catches a hook's errors, but one thrown here would fail the user's turn.
	const outgoing = model && (await replayer.finishRequest(payload, model).catch(() => undefined));
	if (!outgoing) return host.neighbours.editPayload(payload);
	observer.noteRequest(model, branch, outgoing);
	return outgoing.payload;
}

/** Learns what a reply says about the request that it answers. */
export async function noteReply(
	services: Pick<Services, "host" | "observer" | "replayer" | "routes" | "slot">,
	reply: AssistantMessage,
): Promise<void> {
	const { observer, replayer } = services;
	const request = observer.noteReply(reply);
	if (!request) return;
	if (isFinishedReply(reply)) replayer.noteSuccess(request);
	else if (reply.stopReason === "error") {
		replayer.heal(request, reply);
		if (isRateLimit(reply.errorMessage ?? "")) await giveWay(services, request, reply);
	}
}

/** A turn was rate-limited, perhaps because a request of ours took its place. Stops ours, and has Pi retry the turn. */
async function giveWay(
	{ host, routes, slot }: Pick<Services, "host" | "routes" | "slot">,
	request: SentRequest,
	reply: AssistantMessage,
): Promise<void> {
	if (!slot.hasRunAheadSince(request.sentAt)) return;
	routes.noteBusy(request.model);
	if (slot.state.type === "running") slot.drop("a turn needed its place");
	resumeTurn(host, reply);
	await sleep(GIVE_WAY_MS);
}
