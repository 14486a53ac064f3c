import { promisify } from "node:util";
import { zstdCompress } from "node:zlib";
import { createParser } from "eventsource-parser";
import ky, { isHTTPError, isNetworkError, isResponseSizeError } from "ky";
import { Type } from "typebox";
import { Value } from "typebox/value";
import type { Adapter, Reply, WireRequest } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { headOf, httpFailure, textFailure } from "./provider-failure.ts";

const MAX_REPLY_MIB = 64;

const Extra = Type.Optional(Type.Unknown());
const Envelope = Type.Object({ error: Type.Object({ message: Type.String(), code: Extra, details: Extra }) });

type PostOptions = { signal: AbortSignal; compress: boolean; adapter: Adapter; onStatus(status: number): void };

/** Sends a native request once, and reads its reply. */
export async function post({ url, headers, body }: WireRequest, options: PostOptions): Promise<Reply> {
	const json = JSON.stringify(body);
	const encoding = options.compress && { "content-encoding": "zstd" };
	const finished = new AbortController();
	try {
		const response = await ky.post(url, {
			headers: { "content-type": "application/json", ...headers, ...encoding },
			body: options.compress ? await promisify(zstdCompress)(json) : json,
			signal: AbortSignal.any([options.signal, finished.signal]),
			retry: 0,
			// The signal enforces the deadline, and the global fetch that Pi installs enforces the idle timeout.
			timeout: false,
			// A redirect would carry headers that hold credentials to another origin.
			redirect: "manual",
			maxResponseSize: MAX_REPLY_MIB * 2 ** 20,
		});
		options.onStatus(response.status);
		return await readReply(response, options.adapter);
	} catch (error) {
		if (isHTTPError(error)) options.onStatus(error.response.status);
		throw toFailure(error);
	} finally {
		finished.abort();
	}
}

/**
 * Gateways mislabel streams, so any reply with events counts as one. Reading stops at the final event, since the
 * connection may stay open.
 */
async function readReply(response: Response, adapter: Adapter): Promise<Reply> {
	const events: unknown[] = [];
	let text = "";
	let isOver = false;
	const parser = createParser({
		onEvent({ data }) {
			if (isOver || !data) return;
			if (data !== "[DONE]") events.push(JSON.parse(data));
			isOver = data === "[DONE]" || (adapter.isFinalEvent?.(events.at(-1)) ?? false);
		},
	});
	try {
		for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
			if (events.length === 0) text += chunk;
			parser.feed(chunk);
			if (isOver) break;
		}
	} catch (error) {
		if (!(error instanceof TypeError || isNetworkError(error))) throw error;
		// If some events arrived before the connection broke, the adapter decides whether they are complete.
		if (events.length === 0) throw textFailure("the reply was cut off", true);
	}
	return events.length > 0 || /^\s*(:|$)/.test(text) ? { events } : { json: JSON.parse(text) };
}

function toFailure(error: unknown): unknown {
	if (error instanceof SyntaxError) return new Failure("route", "the reply is not JSON");
	if (isResponseSizeError(error)) return new Failure("route", `the reply is larger than ${MAX_REPLY_MIB} MiB`);
	// ky's message quotes the URL, which can hold a key.
	if (isNetworkError(error)) return new Failure("timeout", "the connection failed or fell silent", { retryAfterMs: 0 });
	if (!isHTTPError(error)) return error;
	const message = [`HTTP ${error.response.status}`, errorText(error.data)].filter(Boolean).join(": ");
	return httpFailure(headOf(error.response), message);
}

function errorText(body: unknown): string {
	if (!Value.Check(Envelope, body)) return typeof body === "string" ? body : (JSON.stringify(body) ?? "");
	const { message, code, details } = body.error;
	const extra = details ? JSON.stringify(details) : code;
	return extra ? `${message} (${extra})` : message;
}
