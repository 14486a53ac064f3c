import { type AssistantMessage, type Context, contentText, type ProviderResponse } from "@earendil-works/pi-ai";
import { Failure } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import { dropsErrorHeaders } from "../../protocols/providers.ts";
import { inPlaceOf } from "../../protocols/side-request.ts";
import type { Connection, Options, Serialised } from "./connection.ts";
import { headOf, httpFailure, textFailure } from "./provider-failure.ts";
import type { RequestGroup } from "./request-group.ts";
import { untilFinalEvent } from "./until-final.ts";

/** About a million tokens, several times what any model may write. */
const MAX_TEXT_MIB = 4;

type Call = (context: Context, options?: Options) => Promise<AssistantMessage>;

/** What a call is for. */
interface Purpose {
	/** Its name in the debug log. */
	form: string;
	/** Throws if the answer is of no use. */
	check?(reply: AssistantMessage): void;
}

const CHECKING: Purpose = { form: "check" };

/** A function that calls the model through Pi and adds the cost to the group's bill. It rejects on a provider error. */
export function callerOf(requests: RequestGroup, connection: Connection, { form, check } = CHECKING): Call {
	const { registry, model } = connection;
	return (context, options) =>
		requests.send({ half: "portable", form, connection }, async (attempt) => {
			const tooLong = new AbortController();
			const signal = AbortSignal.any([requests.signal, tooLong.signal]);
			let head: ProviderResponse | undefined;
			attempt.context = context;
			const stream = registry.streamSimple(model, context, {
				...connection.options,
				...untilFinalEvent(model),
				...watchResponses(model, (seen) => {
					head = seen;
					attempt.status = seen.status;
				}),
				...options,
				async onPayload(built, target) {
					attempt.body = (await options?.onPayload?.(built, target)) ?? built;
					return attempt.body;
				},
				signal,
			});
			let room = MAX_TEXT_MIB * 2 ** 20;
			for await (const event of stream) {
				if ("delta" in event) room -= event.delta.length;
				if (room < 0) tooLong.abort(new Failure("route", `the text is longer than ${MAX_TEXT_MIB} MiB`));
			}
			const reply = await stream.result();
			const { usage, stopReason, errorMessage = "the request failed" } = reply;
			Object.assign(attempt, { usage, stopReason });
			requests.charge("portable", registry.find(reply.provider, reply.model) ?? model, usage);
			signal.throwIfAborted();
			if (stopReason === "error") {
				throw head && head.status >= 400 ? httpFailure(head, errorMessage) : textFailure(errorMessage);
			}
			check?.(reply);
			return reply;
		});
}

/** Reports each response's status and headers. Pi's error text lacks the headers, which say how long to wait. */
function watchResponses(model: PiModel, see: (head: ProviderResponse) => void): Options {
	if (!dropsErrorHeaders(model)) return { onResponse: see };
	return {
		async fetch(input, init) {
			const response = await fetch(input, init);
			see(headOf(response));
			return response;
		},
	};
}

/** The text of the answer to a payload. */
export async function askModel(
	requests: RequestGroup,
	connection: Connection,
	{ messages, payload }: Serialised,
	purpose?: Purpose,
): Promise<string> {
	const call = callerOf(requests, connection, purpose);
	return textOf(await call({ messages }, { onPayload: (built) => inPlaceOf(built, payload) }));
}

/** The text of a complete answer. Reasoning is left out, since it is valid only in the request that produced it. */
export function textOf({ stopReason, content }: AssistantMessage): string {
	if (stopReason !== "stop") throw new Failure("route", `the model stopped early (${stopReason})`);
	return contentText(content).trim();
}
