import {
	type AssistantMessageEventStream,
	type Context,
	contentText,
	type Message,
	type ModelsSimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type { Payload } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { inPlaceOf } from "../../protocols/side-request.ts";
import type { Connection } from "./connection.ts";
import type { Line } from "./line.ts";
import { textFailure } from "./provider-failure.ts";
import { untilFinalEvent } from "./until-final.ts";

/** About a million tokens, several times what any model may write. */
const MAX_TEXT_MIB = 4;

/** One call through Pi, read to its end and put on the line's bill. It rejects if the provider reports an error. */
export function callModel(
	line: Line,
	{ registry, model, options: usual }: Connection,
	context: Context,
	options: ModelsSimpleStreamOptions | undefined,
): Promise<AssistantMessageEventStream> {
	return line.send(async () => {
		const tooLong = new AbortController();
		const signal = AbortSignal.any([line.signal, tooLong.signal]);
		const timeoutMs = line.terms.idleTimeoutMs;
		const stream = registry.streamSimple(model, context, {
			...usual,
			...untilFinalEvent(model),
			timeoutMs,
			...options,
			signal,
		});
		let length = 0;
		for await (const event of stream) {
			if ("delta" in event) length += event.delta.length;
			if (length > MAX_TEXT_MIB * 2 ** 20)
				tooLong.abort(new Failure("route", `the text is longer than ${MAX_TEXT_MIB} MiB`));
		}
		const { usage, stopReason, errorMessage = "the request failed", provider, model: id } = await stream.result();
		line.charge("portable", registry.find(provider, id) ?? model, usage);
		signal.throwIfAborted();
		if (stopReason === "error") throw textFailure(errorMessage);
		return stream;
	});
}

/**
 * Sends a payload and returns the text of the answer. Pi derives some headers from `messages`, which are not sent.
 * Reasoning is left behind: it is valid only in the request that made it.
 */
export async function askModel(
	line: Line,
	connection: Connection,
	messages: Message[],
	payload: Payload,
): Promise<string> {
	const stream = await callModel(line, connection, { messages }, { onPayload: (built) => inPlaceOf(built, payload) });
	const { stopReason, content } = await stream.result();
	if (stopReason !== "stop") throw new Failure("route", `the model stopped early (${stopReason})`);
	return contentText(content).trim();
}
