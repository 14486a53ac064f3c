import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getOverflowPatterns, type ModelThinkingLevel, type UserMessage } from "@earendil-works/pi-ai";
import { convertToLlm, generateSummaryWithUsage, serializeConversation } from "@earendil-works/pi-coding-agent";
import { Failure } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import { isSummary, type SummaryWishes } from "../../protocols/summary-prompt.ts";
import { CHARACTERS_PER_TOKEN } from "../../tokens.ts";
import type { Options } from "../provider/connection.ts";
import { callerOf } from "../provider/model-call.ts";
import type { RequestGroup } from "../provider/request-group.ts";

export interface Transcript extends SummaryWishes {
	messages: AgentMessage[];
	thinkingLevel?: ModelThinkingLevel | undefined;
	density?: number;
	/** Lets other extensions edit each request. */
	onPayload?: Options["onPayload"];
}

type Summarise = (messages: AgentMessage[], previousSummary?: string) => Promise<string>;

const PIECES_AT_ONCE = 4;
/** Each round either halves the piece size or summarises the pieces, so this bounds what a bad model can cost. */
const MAX_ROUNDS = 5;
const ROOM_FOR_ANSWER = 12_000;
/** Pi caps an answer at what is left of the window, less this. */
const PI_SAFETY_TOKENS = 4096;
/** For a virtual model that does not state its window. */
const ASSUMED_WINDOW = 128_000;

/** Pi's own summariser, on a transcript. A history that is larger than the window is summarised in pieces first. */
export async function summariseTranscript(requests: RequestGroup, model: PiModel, whole: Transcript): Promise<string> {
	const call = callerOf(requests, await requests.connect(model));
	const summarise: Summarise = async (messages, previousSummary) => {
		const { text } = await generateSummaryWithUsage(
			messages,
			model,
			undefined,
			undefined,
			undefined,
			requests.signal,
			whole.instructions,
			previousSummary,
			whole.thinkingLevel,
			(_model, context, options) => call(context, { ...options, onPayload: whole.onPayload }),
		);
		return checkSummary(text);
	};

	let { messages } = whole;
	let length = pieceLength(model, whole);
	for (let round = 1; round <= MAX_ROUNDS; round++) {
		const transcript = serializeConversation(convertToLlm(messages));
		try {
			if (transcript.length <= length) return await summarise(messages, whole.previousSummary);
			messages = await summarisePieces(split(transcript, length), summarise);
		} catch (error) {
			const isOverflow = error instanceof Error && getOverflowPatterns().some((pattern) => pattern.test(error.message));
			if (!isOverflow) throw error;
			length = Math.min(length, transcript.length) / 2;
		}
	}
	throw new Failure("route", "the history could not be made to fit the window");
}

async function summarisePieces(pieces: string[], summarise: Summarise): Promise<AgentMessage[]> {
	const summaries: AgentMessage[] = [];
	const queue = pieces.entries();
	const drain = async (): Promise<void> => {
		for (const [index, piece] of queue) {
			const label = `part ${index + 1} of ${pieces.length} of the conversation`;
			const summary = await summarise([asMessage(`This is ${label}:\n\n${piece}`)]);
			summaries[index] = asMessage(`Summary of ${label}:\n\n${summary}`);
		}
	};
	await Promise.all(Array.from({ length: PIECES_AT_ONCE }, drain));
	return summaries;
}

export function checkSummary(text: string): string {
	if (!isSummary(text)) throw new Failure("route", "the answer is not a summary");
	return text.trim();
}

/** In characters. */
function pieceLength({ contextWindow }: PiModel, { previousSummary = "", density = 1 }: Transcript): number {
	const window = contextWindow || ASSUMED_WINDOW;
	const tokens = Math.max(window / 8, window - PI_SAFETY_TOKENS - Math.min(ROOM_FOR_ANSWER, window / 4));
	const room = (tokens * CHARACTERS_PER_TOKEN) / Math.max(1, density);
	return Math.max(room / 4, room - previousSummary.length);
}

/** Evenly sized pieces that overlap a little, so that nothing is known only as two halves. */
function split(text: string, maxLength: number): string[] {
	const overlap = Math.floor(maxLength / 100);
	const count = Math.ceil(text.length / (maxLength - overlap));
	const step = Math.ceil(text.length / count);
	return Array.from({ length: count }, (_, index) => text.slice(index * step, (index + 1) * step + overlap));
}

export function asMessage(content: string): UserMessage {
	return { role: "user", content, timestamp: 0 };
}
