import { kindOf } from "../../failure.ts";
import { type Appender, isKnownFormat } from "../../protocols/formats.ts";
import { readableText } from "../../protocols/readable-text.ts";
import { withOutputCapOfAtLeast } from "../../protocols/side-request.ts";
import { summaryInstruction } from "../../protocols/summary-prompt.ts";
import type { Line } from "../line/line.ts";
import { askModel } from "../line/model-call.ts";
import type { Order } from "../policy/plan.ts";
import { withoutRecord } from "./record.ts";
import type { Source, SourceRequest } from "./source.ts";
import { asMessage, checkSummary, summariseTranscript, type Transcript } from "./transcript.ts";

const ROOM_FOR_SUMMARY = 16_000;
const ROOM_FOR_INSTRUCTION = 2000;

/** The text summary: from the request where the order says so, and otherwise, or if that fails, from a transcript. */
export async function makeSummary(order: Order, source: Source, line: Line): Promise<string> {
	const { model, writer, appender, instructions, density } = order;
	const request = await source.request?.catch(() => undefined);
	if (request && appender && writer.type !== "found") {
		const summary = await summariseRequest(order, appender, request, source, line).catch(unlessFinal);
		if (summary) return summary;
		line.signal.throwIfAborted();
	}

	const transcript = await source.transcript();
	const inFull =
		request && writer.type === "found" && isKnownFormat(model) ? readInFull(order, request, transcript) : {};
	const connection = await line.connect(writer.type === "found" ? writer.model : model);
	return summariseTranscript(line, connection, { ...transcript, ...inFull, instructions, density });
}

/** For `catch`: after any failure but a spent quota, another way is worth trying. */
export function unlessFinal(error: unknown): undefined {
	if (kindOf(error) === "quota") throw error;
}

/** The same request with one instruction more, so the model reads everything in full, from the cache. */
async function summariseRequest(
	{ model, instructions, requestTokens }: Order,
	appender: Appender,
	request: SourceRequest,
	source: Source,
	line: Line,
): Promise<string> {
	const connection = await line.connect(model);
	const previousSummary = lacksSummary(request) ? source.previousSummary : undefined;
	const instruction = summaryInstruction({ previousSummary, instructions });
	const room = Math.min(ROOM_FOR_SUMMARY, model.maxTokens, model.contextWindow - requestTokens - ROOM_FOR_INSTRUCTION);
	const payload = withOutputCapOfAtLeast(
		appender.append(request.payload, instruction, connection.route),
		Math.floor(room),
	);
	return checkSummary(await askModel(line, connection, request.messages, payload));
}

/** Another model has no cache to read and may lack the request's features, so it gets the request's text. */
function readInFull({ model }: Order, request: SourceRequest, { previousSummary }: Transcript): Partial<Transcript> {
	return {
		messages: [asMessage(withoutRecord(readableText(request.payload, model)))],
		previousSummary: lacksSummary(request) ? previousSummary : undefined,
	};
}

function lacksSummary({ carried }: SourceRequest): boolean {
	return carried !== undefined && !carried.besideSummary;
}
