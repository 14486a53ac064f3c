import { type AssistantMessage, type Context, contentText } from "@earendil-works/pi-ai";
import { Failure } from "../../failure.ts";
import { inPlaceOf } from "../../protocols/side-request.ts";
import type { Connection, Options, Serialised } from "./connection.ts";
import { textFailure } from "./provider-failure.ts";
import type { RequestGroup } from "./request-group.ts";
import { untilFinalEvent } from "./until-final.ts";

/** About a million tokens, several times what any model may write. */
const MAX_TEXT_MIB = 4;

type Call = (context: Context, options?: Options) => Promise<AssistantMessage>;

/** Calls through Pi, each read to its end and put on the group's bill. They reject if the provider reports an error. */
export function callerOf(requests: RequestGroup, { registry, model, options: usual }: Connection): Call {
	return (context, options) =>
		requests.send(async () => {
			const tooLong = new AbortController();
			const signal = AbortSignal.any([requests.signal, tooLong.signal]);
			const stream = registry.streamSimple(model, context, { ...usual, ...untilFinalEvent(model), ...options, signal });
			let room = MAX_TEXT_MIB * 2 ** 20;
			for await (const event of stream) {
				if ("delta" in event) room -= event.delta.length;
				if (room < 0) tooLong.abort(new Failure("route", `the text is longer than ${MAX_TEXT_MIB} MiB`));
			}
			const reply = await stream.result();
			const { usage, stopReason, errorMessage = "the request failed", provider, model: id } = reply;
			requests.charge("portable", registry.find(provider, id) ?? model, usage);
			signal.throwIfAborted();
			if (stopReason === "error") throw textFailure(errorMessage);
			return reply;
		});
}

/** The text of the answer to a payload. */
export async function askModel(
	requests: RequestGroup,
	connection: Connection,
	{ messages, payload }: Serialised,
): Promise<string> {
	const call = callerOf(requests, connection);
	return textOf(await call({ messages }, { onPayload: (built) => inPlaceOf(built, payload) }));
}

/** Of a whole answer. Reasoning is left behind: it is valid only in the request that made it. */
export function textOf({ stopReason, content }: AssistantMessage): string {
	if (stopReason !== "stop") throw new Failure("route", `the model stopped early (${stopReason})`);
	return contentText(content).trim();
}
