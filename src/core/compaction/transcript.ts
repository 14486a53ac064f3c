import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, type ModelThinkingLevel, type UserMessage, uuidv7 } from "@earendil-works/pi-ai";
import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import { Failure, mayPass } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import { isSummary } from "../../protocols/summary-check.ts";
import { type SummaryOptions, summaryInstruction, TRANSCRIPT_SYSTEM_PROMPT } from "../../protocols/summary-prompt.ts";
import { isOverflow } from "../../provider-errors.ts";
import { CHARACTERS_PER_TOKEN, estimateText } from "../../tokens.ts";
import { summarySize } from "../policy/sizes.ts";
import type { Options } from "../provider/connection.ts";
import { callerOf, textOf } from "../provider/model-call.ts";
import type { RequestGroup } from "../provider/request-group.ts";
import { askedTokens, outputRoom } from "./summary-room.ts";

/** If `tokens` is not given, the size is worked out from the transcript, by default as for a user who is waiting. */
export interface Transcript extends Partial<SummaryOptions> {
	messages: AgentMessage[];
	thinkingLevel?: ModelThinkingLevel | undefined;
	density?: number;
	/** Lets other extensions edit each request. */
	onPayload?: Options["onPayload"];
}

type Summarise = (transcript: string, previousSummary?: string) => Promise<string>;

const PIECES_AT_ONCE = 4;
/** Each round either halves the piece size or summarises the pieces, so this bounds what a bad model can cost. */
const MAX_ROUNDS = 5;
/** Pi caps an answer at what is left of the window, less this. */
const PI_SAFETY_TOKENS = 4096;
/** For a virtual model that does not state its window. */
const ASSUMED_WINDOW = 128_000;

/** Summarises Pi's transcript of the messages. One that is larger than the window is summarised in pieces first. */
export async function summariseTranscript(requests: RequestGroup, model: PiModel, whole: Transcript): Promise<string> {
	const { isAwaited = true, instructions, thinkingLevel, onPayload, density = 1 } = whole;
	let text = serializeConversation(convertToLlm(whole.messages));
	const wanted = whole.tokens ?? summarySize(model, estimateText(text + (whole.previousSummary ?? "")), isAwaited);
	const tokens = askedTokens(model, wanted);
	const instruction = (previousSummary?: string): string =>
		summaryInstruction({ tokens, isAwaited, previousSummary, instructions });

	const call = callerOf(requests, await requests.connect(model), { form: "transcript", check: checkSummary });
	const reasoning = model.reasoning && thinkingLevel !== "off" ? thinkingLevel : undefined;
	const summarise: Summarise = async (transcript, previousSummary) => {
		const prompt = `<conversation>\n${transcript}\n</conversation>\n\n${instruction(previousSummary)}`;
		const context = { systemPrompt: TRANSCRIPT_SYSTEM_PROMPT, messages: [asMessage(prompt)] };
		// Nothing will read this request from the cache, and under the session's id it could displace what is there.
		const options: Options = { cacheRetention: "none", sessionId: uuidv7(), reasoning, onPayload };
		return textOf(await call(context, options));
	};

	const room = (inputRoom(model, tokens) * CHARACTERS_PER_TOKEN) / Math.max(1, density);
	let length = Math.max(room / 4, room - instruction(whole.previousSummary).length);
	for (let round = 1; round <= MAX_ROUNDS; round++) {
		try {
			if (text.length <= length) return await summarise(text, whole.previousSummary);
			text = await summarisePieces(split(text, length), summarise);
		} catch (error) {
			// A rate limit's message can mention too many tokens too, so it must not be taken for an overflow.
			if (mayPass(error) || !(error instanceof Error && isOverflow(error.message))) throw error;
			length = Math.min(length, text.length) / 2;
		}
	}
	throw new Failure("route", "the history could not be made to fit the window");
}

async function summarisePieces(pieces: string[], summarise: Summarise): Promise<string> {
	const summaries: string[] = [];
	const queue = pieces.entries();
	const drain = async (): Promise<void> => {
		for (const [index, piece] of queue) {
			const label = `part ${index + 1} of ${pieces.length} of the conversation`;
			const summary = await summarise(`This is ${label}:\n\n${piece}`);
			summaries[index] = `Summary of ${label}:\n\n${summary}`;
		}
	};
	await Promise.all(Array.from({ length: PIECES_AT_ONCE }, drain));
	return summaries.join("\n\n");
}

export function checkSummary(reply: AssistantMessage): void {
	if (!isSummary(textOf(reply))) throw new Failure("route", "the answer is not a summary");
}

/** The tokens that a request may have. Pi gives the answer all that is left, up to the model's limit. */
function inputRoom(model: PiModel, summaryTokens: number): number {
	const window = model.contextWindow || ASSUMED_WINDOW;
	return Math.max(window / 8, window - PI_SAFETY_TOKENS - Math.min(outputRoom(model, summaryTokens), window / 4));
}

/** Evenly sized pieces that overlap a little, so that a short passage at a boundary is whole in one of them. */
function split(text: string, maxLength: number): string[] {
	const overlap = Math.floor(maxLength / 100);
	const count = Math.ceil(text.length / (maxLength - overlap));
	const step = Math.ceil(text.length / count);
	return Array.from({ length: count }, (_, index) => text.slice(index * step, (index + 1) * step + overlap));
}

export function asMessage(content: string): UserMessage {
	return { role: "user", content, timestamp: 0 };
}
