import type { AssistantMessage, Message, ModelsSimpleStreamOptions } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Adapter, Payload } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { stepsOf } from "../../storage/branch.ts";
import { stringsOf } from "../../strings.ts";
import { withoutOrphans } from "../plan/cut.ts";
import type { Plan } from "../plan/plan.ts";
import { adaptContext } from "../replay/imported.ts";
import { place, resolveReplay } from "../replay/replay.ts";
import { captureRequest, probe } from "../transport/capture.ts";
import type { Connection } from "../transport/connection.ts";
import type { Work } from "../transport/work.ts";

/** The ordinary request that both halves of a compaction start from. */
export interface Source {
	payload: Payload;
	/** Pi derives some headers from these. They are never sent themselves. */
	messages: Message[];
	/** The adapter that put the previous checkpoint in the payload. */
	replayedBy?: Adapter | undefined;
}

/** The request that ends at the cut, with the previous checkpoint in it if this route can read it now. */
export async function buildSource(work: Work, connection: Connection, plan: Plan, adapter: Adapter): Promise<Source> {
	const { session } = work;
	const { branch, compacted, model, turn } = plan;
	// First with a throwaway request, in case this API would send a real one instead of letting it be captured.
	const { wireModel } = await probe(session, connection, adapter);

	const steps = stepsOf(branch);
	const cut = steps.findIndex((step) => step.id === plan.firstKeptEntryId);
	const prefix = withoutOrphans(steps.slice(0, cut)).map((step) => step.message);
	const transcript = convertToLlm(turn ? prefix : await adaptContext(session, branch, model, prefix, work.signal));
	const messages = session.pi.getSettings().images?.blockImages ? transcript.map(withoutImages) : transcript;
	const options = thinkingOptions(steps[cut]?.message as AssistantMessage);
	const payload = turn?.payload ?? (await captureRequest(connection, messages, undefined, options)).payload;
	if (payload.model !== wireModel)
		throw new Failure("local", "another extension sends this conversation to another model");
	if (!compacted) return { payload, messages };

	const replay = await resolveReplay(session, compacted, model);
	if ("adapter" in replay) {
		const placed = place(branch, compacted, replay, payload);
		if (placed) return { payload: placed, messages, replayedBy: replay.adapter };
		throw new Failure("local", "the previous checkpoint could not be placed in the request");
	}
	const { summary } = compacted.entry;
	const holdsPlaceholder = compacted.summary !== summary && stringsOf(payload).some((text) => text.includes(summary));
	if (turn?.lacksKeptTail || holdsPlaceholder)
		throw new Failure("local", "the request does not hold the whole history");
	return { payload, messages };
}

function thinkingOptions({ thinkingLevel }: AssistantMessage): ModelsSimpleStreamOptions {
	return thinkingLevel && thinkingLevel !== "off" ? { reasoning: thinkingLevel } : {};
}

function withoutImages(message: Message): Message {
	if ((message.role !== "user" && message.role !== "toolResult") || typeof message.content === "string") return message;
	const notice = { type: "text", text: "Image reading is disabled." } as const;
	return { ...message, content: message.content.map((part) => (part.type === "image" ? notice : part)) };
}
