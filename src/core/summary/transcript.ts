import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getOverflowPatterns } from "@earendil-works/pi-ai";
import { convertToLlm, generateSummaryWithUsage, serializeConversation } from "@earendil-works/pi-coding-agent";
import { Failure } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import type { SummaryWishes } from "../../protocols/summary-prompt.ts";
import type { Connection } from "../transport/connection.ts";
import { callModel, retriesOf } from "../transport/model-call.ts";
import type { Work } from "../transport/work.ts";

export interface History extends SummaryWishes {
	messages: AgentMessage[];
}

const PIECES_AT_ONCE = 4;
/** Each round either halves the piece size or summarises the pieces, so this bounds what a bad model can cost. */
const MAX_ROUNDS = 5;
const ROOM_FOR_ANSWER = 12_000;
/** Pi caps an answer at what is left of the window, less this. */
const PI_SAFETY_TOKENS = 4096;
/** For a virtual model that does not state its window. */
const ASSUMED_WINDOW = 128_000;
const REFUSAL = /^(I['’]m sorry|I am sorry|Sorry|I (can['’]t|cannot|won['’]t)|I(['’]m| am) (unable|not able))\b[^\n]*$/;

export function fitsOneRequest(model: PiModel, history: History): boolean {
	return transcriptOf(history.messages).length <= pieceLength(model, history);
}

/** Pi's own summariser, on a transcript. A history that is larger than the window is summarised in pieces first. */
export async function summariseTranscript(work: Work, connection: Connection, history: History): Promise<string> {
	let { messages } = history;
	let length = pieceLength(connection.model, history);
	for (let round = 1; round <= MAX_ROUNDS; round++) {
		const transcript = transcriptOf(messages);
		try {
			if (transcript.length <= length) return await summarise(work, connection, { ...history, messages });
			messages = await summarisePieces(work, connection, split(transcript, length), history.instructions);
		} catch (error) {
			const isOverflow = error instanceof Error && getOverflowPatterns().some((pattern) => pattern.test(error.message));
			if (!isOverflow) throw error;
			length = Math.min(length, transcript.length) / 2;
		}
	}
	throw new Failure("route", "the history could not be made to fit the window");
}

async function summarisePieces(
	work: Work,
	connection: Connection,
	pieces: string[],
	instructions: string | undefined,
): Promise<AgentMessage[]> {
	const label = (index: number): string => `part ${index + 1} of ${pieces.length} of the conversation`;
	const summaries: AgentMessage[] = [];
	const queue = pieces.entries();
	const drain = async (): Promise<void> => {
		for (const [index, piece] of queue) {
			const messages = [asMessage(`This is ${label(index)}:\n\n${piece}`)];
			const summary = await summarise(work, connection, { messages, instructions });
			summaries[index] = asMessage(`Summary of ${label(index)}:\n\n${summary}`);
		}
	};
	await Promise.all(Array.from({ length: PIECES_AT_ONCE }, drain));
	return summaries;
}

async function summarise(work: Work, connection: Connection, history: History): Promise<string> {
	const { text } = await generateSummaryWithUsage(
		history.messages,
		connection.model,
		undefined,
		undefined,
		undefined,
		work.signal,
		history.instructions,
		history.previousSummary,
		work.session.ctx.thinkingLevel,
		(_model, context, options) => callModel(work, connection, context, options),
		undefined,
		...retriesOf(work),
	);
	work.signal.throwIfAborted();
	// Pi reports neither of these.
	const summary = text.trim();
	if (!summary) throw new Failure("route", "the summary is empty");
	if (REFUSAL.test(summary)) throw new Failure("route", "the model refused to summarise");
	return summary;
}

function transcriptOf(messages: AgentMessage[]): string {
	return serializeConversation(convertToLlm(messages));
}

/** In characters, at Pi's estimate of four to a token. */
function pieceLength({ contextWindow }: PiModel, { previousSummary = "" }: SummaryWishes): number {
	const window = contextWindow || ASSUMED_WINDOW;
	const room = 4 * Math.max(window / 8, window - PI_SAFETY_TOKENS - Math.min(ROOM_FOR_ANSWER, window / 4));
	return Math.max(room / 4, room - previousSummary.length);
}

/** Evenly sized pieces that overlap a little, so that nothing is known only as two halves. */
function split(text: string, maxLength: number): string[] {
	const overlap = Math.floor(maxLength / 100);
	const count = Math.ceil(text.length / (maxLength - overlap));
	const step = Math.ceil(text.length / count);
	return Array.from({ length: count }, (_, index) => text.slice(index * step, (index + 1) * step + overlap));
}

function asMessage(content: string): AgentMessage {
	return { role: "user", content, timestamp: 0 };
}
