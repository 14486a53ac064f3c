import { kindOf, mayPass } from "../../failure.ts";
import { type Appender, isKnownFormat } from "../../protocols/formats.ts";
import { readableText } from "../../protocols/readable-text.ts";
import { withOutputCapOfAtLeast } from "../../protocols/side-request.ts";
import { summaryInstruction } from "../../protocols/summary-prompt.ts";
import type { Plan } from "../policy/plan.ts";
import { askModel } from "../provider/model-call.ts";
import type { RequestGroup } from "../provider/request-group.ts";
import type { CheckpointReply } from "./checkpoint.ts";
import { withoutRecord } from "./record.ts";
import type { Source, SourceRequest } from "./source.ts";
import { askedTokens, outputRoomAfter } from "./summary-room.ts";
import { asMessage, checkSummary, summariseTranscript } from "./transcript.ts";

type PlanWithAppender = Plan & { appender: Appender };

/**
 * The first of these that works: the checkpoint's own text, a summary asked for at the end of the cached request, or a
 * summary of the transcript.
 */
export async function makeSummary(
	plan: Plan,
	source: Source,
	requests: RequestGroup,
	own?: Promise<CheckpointReply>,
): Promise<string> {
	const { model, compactionModel, appender, instructions, density, summaryTokens, isAwaited } = plan;
	const native = await own?.catch(unlessLimited);
	if (native?.summary) return native.summary;

	const request = await source.request?.catch(() => undefined);
	const lacksSummary = request?.replayed !== undefined && !request.replayed.besideSummary;
	const tokens = askedTokens(model, summaryTokens);
	if (request && appender && outputRoomAfter(plan) >= tokens && compactionModel.type === "declined") {
		const previousSummary = lacksSummary ? source.previousSummary : undefined;
		const instruction = summaryInstruction({ tokens, isAwaited, previousSummary, instructions });
		const summary = await askAfter(request, instruction, { ...plan, appender }, requests).catch(unlessUnavailable);
		if (summary) return summary;
	}

	requests.signal.throwIfAborted();
	const transcript = { ...(await source.transcript()), tokens: summaryTokens, isAwaited, instructions, density };
	if (request && compactionModel.type === "found" && isKnownFormat(model)) {
		// Another model has no cache to read and may lack the request's features, so it gets the request's text.
		transcript.messages = [asMessage(withoutRecord(readableText(request.payload, model)))];
		if (!lacksSummary) transcript.previousSummary = undefined;
	}
	return summariseTranscript(requests, compactionModel.type === "found" ? compactionModel.model : model, transcript);
}

/**
 * Rethrows a quota or rate limit, which the next request would meet too. An outage may affect only native compaction.
 */
function unlessLimited(error: unknown): undefined {
	if (kindOf(error) === "quota" || kindOf(error) === "rate-limit") throw error;
}

/** Also rethrows an outage. A transcript helps only where the request or its answer was at fault. */
function unlessUnavailable(error: unknown): undefined {
	if (mayPass(error)) throw error;
	return unlessLimited(error);
}

/** Repeats the request with the instruction appended, so the model reads the whole conversation from the cache. */
async function askAfter(
	request: SourceRequest,
	text: string,
	plan: PlanWithAppender,
	requests: RequestGroup,
): Promise<string> {
	const { model, appender } = plan;
	const connection = await requests.connect(model);
	const payload = withOutputCapOfAtLeast(
		appender.append(request.payload, text, connection.route),
		outputRoomAfter(plan),
	);
	return askModel(requests, connection, { ...request, payload }, { form: "appended", check: checkSummary });
}
