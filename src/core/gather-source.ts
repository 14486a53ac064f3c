import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage, type Message } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { Failure } from "../failure.ts";
import { getsImages } from "../identity/route.ts";
import { forProse } from "../protocols/side-request.ts";
import { isConversation, type Step, stepsOf } from "../storage/branch.ts";
import { typedPrompts } from "../storage/history.ts";
import { isObject } from "../strings.ts";
import { withoutRecord } from "./compaction/record.ts";
import type { Source, SourceRequest } from "./compaction/source.ts";
import type { Transcript } from "./compaction/transcript.ts";
import { withoutOrphans } from "./policy/cut.ts";
import { coversHidden, isPromptEdited } from "./policy/hidden.ts";
import type { Plan } from "./policy/plan.ts";
import type { Outgoing, Snapshot } from "./policy/snapshot.ts";
import { captureRequest } from "./provider/capture.ts";
import type { Options } from "./provider/connection.ts";
import type { RequestGroup } from "./provider/request-group.ts";
import { rebuildSummary } from "./replay/placeholder.ts";
import type { Services } from "./services.ts";

/** The conversation up to a plan's cut, as other extensions let the model see it. */
export function gatherSource(
	{ host, observer, replayer }: Pick<Services, "host" | "observer" | "replayer">,
	snapshot: Snapshot,
	plan: Plan,
	requests: RequestGroup,
): Source {
	const { branch, compacted, model, replayed, blocksImages } = snapshot;
	const all = stepsOf(branch);
	const cut = all.findIndex((step) => step.id === plan.firstKeptEntryId);
	const covered = cut < 0 ? all : all.slice(0, cut);
	const toLlm = (messages: AgentMessage[]): Message[] =>
		convertToLlm(messages).map((message) => (blocksImages ? withoutImages(message) : message));

	const previousSummary = compacted?.summary && withoutRecord(compacted.summary);
	let rebuilding: Promise<string> | undefined;
	const realSummary = async (): Promise<string | undefined> => {
		if (compacted && previousSummary === undefined) rebuilding ??= rebuildSummary(host, requests, model, compacted);
		return rebuilding?.then(withoutRecord) ?? previousSummary;
	};

	/** Builds a request that is not remembered, as after a restart: Pi serialises the branch, and every hook edits it. */
	const rebuild = async (saved: AgentMessage[]): Promise<Outgoing> => {
		if (!replayed) await realSummary();
		const connection = await requests.connect(model);
		const forced = isPromptEdited(snapshot) ? observer.systemPrompt : undefined;
		const messages = await host.neighbours.editContext(forced === undefined ? saved : withPrompt(saved, forced));
		const { payload } = await captureRequest(connection, toLlm(messages), thinkingOf(all[cut]));
		const outgoing = await replayer.finishRequest(payload, model);
		observer.noteRebuilt(covered, outgoing, getsImages(model, blocksImages));
		if (replayed && !outgoing.replayed)
			throw new Failure("local", "the previous checkpoint could not be placed in the request");
		if (snapshot.holdsHiddenText(outgoing.payload))
			throw new Failure("local", "another extension hides part of this conversation");
		return outgoing;
	};

	const request = async (): Promise<SourceRequest> => {
		const saved = withoutOrphans(covered).map((step) => step.message);
		const outgoing = plan.turn ?? (await requests.race(rebuild(saved)));
		if (outgoing.flaw) throw new Failure("local", outgoing.flaw);
		return { payload: forProse(outgoing.payload), replayed: outgoing.replayed, messages: toLlm(saved) };
	};

	const transcript = async (): Promise<Transcript> => {
		const messages = covered.filter(isConversation).map((step) => step.message);
		const plain = { messages, previousSummary: await realSummary(), thinkingLevel: host.ctx.thinkingLevel };
		if (!coversHidden({ branch, ...observer.observed }, plan)) return plain;
		// Pi's own transcript passes through no hooks. Ours does, if they are known to hide something.
		const { neighbours } = host;
		const onPayload = async (payload: unknown): Promise<unknown> =>
			isObject(payload) ? forProse(await neighbours.editPayload(payload)) : payload;
		return { ...plain, messages: await neighbours.editContext(messages), onPayload };
	};

	return {
		request: plan.turn || plan.native.type === "wanted" ? request() : undefined,
		previousSummary,
		prompts: () => typedPrompts(host.ctx.sessionManager.getBranch()),
		transcript,
	};
}

/** Replaces the system prompt the way that Pi does for an extension: one system message, with the current tools. */
function withPrompt(messages: AgentMessage[], content: string): AgentMessage[] {
	const { toolsAdded } = getCurrentSystemMessage(messages) ?? {};
	return [{ role: "system", content, toolsAdded, timestamp: 0 }, ...messages.filter(({ role }) => role !== "system")];
}

/** The thinking level that the reply after the cut was requested with. */
function thinkingOf(step: Step | undefined): Options {
	const level = step?.message.role === "assistant" ? step.message.thinkingLevel : undefined;
	return level && level !== "off" ? { reasoning: level } : {};
}

function withoutImages(message: Message): Message {
	if ((message.role !== "user" && message.role !== "toolResult") || typeof message.content === "string") return message;
	const notice = { type: "text", text: "Image reading is disabled." } as const;
	return { ...message, content: message.content.map((part) => (part.type === "image" ? notice : part)) };
}
