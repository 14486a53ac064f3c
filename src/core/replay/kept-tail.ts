import { randomUUID } from "node:crypto";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Payload } from "../../contract.ts";
import { type Branch, isConversation, type Step, stepsOf } from "../../storage/branch.ts";
import { stringsOf } from "../../strings.ts";
import { listCuts } from "../policy/cut.ts";
import type { Outgoing } from "../policy/snapshot.ts";
import { mapStrings } from "./rewrites.ts";

/**
 * Appended to the summary to tell the payload hook that the kept tail was dropped. Pi passes only the request from the
 * context hooks to the payload hooks, and a flag would be unsafe: a turn, a cache warm-up and a rebuild can overlap.
 * The UUID ensures that no conversation holds this text.
 */
const TAIL_NOTICE = ` (without the kept messages, ${randomUUID()})`;

/** For each message of a request, whether the newest compaction kept it. */
export function findKept(branch: Branch, messages: AgentMessage[]): boolean[] {
	return findSteps(branch, messages).map((step) => step?.kept === true);
}

/** For each message of a request, whether it joined the branch after the newest compaction. */
export function findLater(branch: Branch, messages: AgentMessage[]): boolean[] {
	return findSteps(branch, messages).map((step) => step?.kept === false);
}

function findSteps(branch: Branch, messages: AgentMessage[]): (Step | undefined)[] {
	// The messages are copies, perhaps edited, so they are matched by the fields that an edit leaves alone.
	const keyOf = (message: AgentMessage): string =>
		`${message.role} ${message.timestamp} ${message.role === "toolResult" ? message.toolCallId : ""}`;
	const remaining = Map.groupBy(stepsOf(branch), (step) => keyOf(step.message));
	return messages.map((message) => remaining.get(keyOf(message))?.shift());
}

/**
 * Drops the kept tail and appends `TAIL_NOTICE` to the summary. `undefined` if that would separate a result from its
 * call.
 */
export function withoutKeptTail(branch: Branch, messages: AgentMessage[]): AgentMessage[] | undefined {
	const steps = stepsOf(branch).filter(isConversation);
	const keptCount = steps.filter((step) => step.kept).length;
	if (!listCuts(steps).some(({ index }) => index === keptCount)) return undefined;
	const isKept = findKept(branch, messages);
	return messages
		.filter((_, index) => !isKept[index])
		.map((message) =>
			message.role === "compactionSummary" ? { ...message, summary: message.summary + TAIL_NOTICE } : message,
		);
}

/** Removes `TAIL_NOTICE` from a payload, and says whether it was there. */
export function takeTailNotice(payload: Payload): Pick<Outgoing, "payload" | "lacksKeptTail"> {
	const lacksKeptTail = stringsOf(payload).some((text) => text.includes(TAIL_NOTICE));
	return {
		payload: lacksKeptTail ? mapStrings(payload, (text) => text.replace(TAIL_NOTICE, "")) : payload,
		lacksKeptTail,
	};
}
