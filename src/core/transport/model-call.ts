import {
	type AssistantMessageEventStream,
	type Context,
	contentText,
	type ModelsSimpleStreamOptions,
	type RetryCallbacks,
	type RetryPolicy,
	retryAssistantCall,
} from "@earendil-works/pi-ai";
import { Failure } from "../../failure.ts";
import type { Connection } from "./connection.ts";
import type { Work } from "./work.ts";

/** About a million tokens, several times what any model may write. */
const MAX_TEXT_MIB = 4;
const RETRY_BASE_DELAY_MS = 500;

/** One call through Pi, read to its end under the work's deadline and size limit, and put on its bill. */
export async function callModel(
	work: Work,
	connection: Connection,
	context: Context,
	options: ModelsSimpleStreamOptions | undefined,
): Promise<AssistantMessageEventStream> {
	const tooLong = new AbortController();
	const signal = AbortSignal.any([work.signal, tooLong.signal]);
	const stream = connection.registry.streamSimple(connection.model, context, {
		...connection.options,
		...options,
		signal,
	});
	let length = 0;
	for await (const event of stream) {
		if ("delta" in event) length += event.delta.length;
		if (length > MAX_TEXT_MIB * 2 ** 20)
			tooLong.abort(new Failure("route", `the text is longer than ${MAX_TEXT_MIB} MiB`));
	}
	work.charge("portable", connection.model, (await stream.result()).usage);
	signal.throwIfAborted();
	return stream;
}

export function retriesOf(work: Work): [RetryPolicy, RetryCallbacks] {
	return [
		{ enabled: true, maxRetries: work.settings.maxRetries, baseDelayMs: RETRY_BASE_DELAY_MS },
		{ onRetryScheduled: (attempt, _limit, _delayMs, error) => work.noteRetry(attempt + 1, error) },
	];
}

/** The text of a finished answer. Reasoning is left behind: it is valid only in the request that made it. */
export async function askModel(
	work: Work,
	connection: Connection,
	context: Context,
	options: ModelsSimpleStreamOptions,
): Promise<string> {
	const [policy, callbacks] = retriesOf(work);
	const call = async () => (await callModel(work, connection, context, options)).result();
	const answer = await retryAssistantCall(call, policy, work.signal, callbacks);
	if (answer.stopReason === "stop") return contentText(answer.content).trim();
	throw new Failure("route", answer.errorMessage ?? `the model stopped early (${answer.stopReason})`);
}
