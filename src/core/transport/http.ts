import { EventSourceParserStream } from "eventsource-parser/stream";
import ky, { isForceRetryError, isHTTPError, isNetworkError, isResponseSizeError } from "ky";
import { Type } from "typebox";
import { Value } from "typebox/value";
import type { Reply, Validation, WireRequest } from "../../contract.ts";
import { Failure, type FailureKind } from "../../failure.ts";
import type { Work } from "./work.ts";

const MAX_REPLY_MIB = 64;
/** A provider that asks for a longer pause is not waited for: the summary is the quicker way on. */
const MAX_RETRY_AFTER_MS = 60_000;
const TRANSIENT_STATUSES = [408, 429, ...Array.from({ length: 100 }, (_, offset) => 500 + offset)];
const KINDS_BY_STATUS: Record<number, FailureKind> = {
	401: "auth",
	403: "auth",
	408: "timeout",
	429: "rate-limit",
	504: "timeout",
};

const Envelope = Type.Object({
	error: Type.Object({
		message: Type.String(),
		code: Type.Optional(Type.Unknown()),
		details: Type.Optional(Type.Unknown()),
	}),
});

export type Accepted = Extract<Validation, { ok: true }>;

/** Sends a request until a reply is accepted, the error is not transient, or the retries or the deadline run out. */
export async function send(
	work: Work,
	request: WireRequest,
	validate: (reply: Reply) => Validation,
): Promise<Accepted> {
	let accepted: Accepted | undefined;
	try {
		await ky.post(request.url, {
			headers: request.headers,
			json: request.body,
			signal: work.signal,
			// The deadline is the signal's, and the idle timeout is in the global fetch that Pi installs.
			timeout: false,
			// A redirect would carry headers that hold credentials to another origin.
			redirect: "manual",
			maxResponseSize: MAX_REPLY_MIB * 2 ** 20,
			retry: {
				limit: work.settings.maxRetries,
				methods: ["post"],
				statusCodes: TRANSIENT_STATUSES,
				afterStatusCodes: TRANSIENT_STATUSES,
				maxRetryAfter: MAX_RETRY_AFTER_MS,
				shouldRetry({ error, retryCount }) {
					if (!isHTTPError(error) || !TRANSIENT_STATUSES.includes(error.response.status)) return undefined;
					if (asksForLongPause(error.response)) return false;
					// `beforeRetry` runs after the pause, and the user should see the reason for a long one at once.
					work.noteRetry(retryCount + 1, toFailure(error));
					return undefined;
				},
			},
			hooks: {
				beforeRetry: [({ error, retryCount }) => work.noteRetry(retryCount + 1, toFailure(error))],
				// Read inside the hook, so that a cut stream is retried like any other transient error.
				afterResponse: [
					async ({ response }) => {
						if (!response.ok) return undefined;
						const reply = await readReply(response);
						const result: Validation = reply
							? validate(reply)
							: { ok: false, message: "the reply was cut off", transient: true };
						if (result.ok) accepted = result;
						else if (result.transient)
							return ky.retry({ cause: new Failure(kindOfMessage(result.message), result.message) });
						else throw new Failure("route", result.message);
						return new Response();
					},
				],
			},
		});
	} catch (error) {
		work.signal.throwIfAborted();
		throw toFailure(error);
	}
	if (!accepted) throw new Failure("route", "the provider sent no reply");
	return accepted;
}

function asksForLongPause({ headers }: Response): boolean {
	const value = headers.get("retry-after") ?? "";
	return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) > MAX_RETRY_AFTER_MS;
}

/** `undefined` if the connection broke off. */
async function readReply(response: Response): Promise<Reply | undefined> {
	try {
		// A stream can come with no content type, so only a reply that says otherwise is read as JSON.
		if (!/event-stream|^$/.test(response.headers.get("content-type") ?? "")) return { json: await response.json() };
		const events: unknown[] = [];
		const stream = response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
		for await (const { data } of stream ?? []) {
			if (data && data !== "[DONE]") events.push(JSON.parse(data));
		}
		return { events };
	} catch (error) {
		if (error instanceof SyntaxError) throw new Failure("route", "the reply is not JSON");
		if (isResponseSizeError(error)) throw error;
		return undefined;
	}
}

function toFailure(error: unknown): unknown {
	if (isForceRetryError(error)) return error.cause;
	if (isResponseSizeError(error)) return new Failure("route", `the reply is larger than ${MAX_REPLY_MIB} MiB`);
	// ky's message quotes the URL, which can hold a key.
	if (isNetworkError(error)) return new Failure("timeout", "the connection failed or fell silent");
	if (!isHTTPError(error)) return error;
	const { status } = error.response;
	const text = errorText(error.data);
	// A gateway that blocks the path answers with a page, where a provider that rejects a key answers with JSON.
	const kind = /^\s*</.test(text) ? undefined : KINDS_BY_STATUS[status];
	return new Failure(kind ?? "route", text ? `HTTP ${status}: ${text}` : `HTTP ${status}`, status);
}

function kindOfMessage(message: string): FailureKind {
	return /^rate.?limit/i.test(message) ? "rate-limit" : "route";
}

function errorText(body: unknown): string {
	if (!Value.Check(Envelope, body)) return typeof body === "string" ? body : (JSON.stringify(body) ?? "");
	const { message, code, details } = body.error;
	const extra = details ? JSON.stringify(details) : code;
	return extra ? `${message} (${extra})` : message;
}
