import { zstdDecompressSync } from "node:zlib";
import type { Message } from "@earendil-works/pi-ai";
import type { Payload, WireRequest } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { addSecrets, type Connection, type Options } from "./connection.ts";

export const PROBE_MESSAGES: Message[] = [{ role: "user", content: ".", timestamp: 0 }];

interface Capture {
	request: WireRequest;
	/** As Pi built it from the messages, before `onPayload`. */
	payload: Payload;
	/** Pi would have sent the body in zstd. */
	isCompressed: boolean;
}

/** Has Pi build a request, with a fresh URL, auth and wire body, and takes it just before it would be sent. */
export async function captureRequest(connection: Connection, messages: Message[], more?: Options): Promise<Capture> {
	const { registry, model, options, secrets } = connection;
	const stop = new AbortController();
	let payload: Payload | undefined;
	let capture: Capture | undefined;
	const hooks: Options = {
		signal: stop.signal,
		onPayload(built, target) {
			payload = built as Payload;
			return more?.onPayload?.(built, target) ?? built;
		},
		async fetch(input, init) {
			const outgoing = new Request(input, init);
			const { "content-encoding": encoding, "content-length": _, ...headers } = Object.fromEntries(outgoing.headers);
			const isCompressed = encoding === "zstd";
			const bytes = await outgoing.clone().arrayBuffer();
			const text = new TextDecoder().decode(isCompressed ? zstdDecompressSync(bytes) : bytes);
			if (!payload || isTokenExchange(outgoing, text)) return fetch(outgoing);
			capture = { request: { url: outgoing.url, headers, body: JSON.parse(text) }, payload, isCompressed };
			stop.abort();
			throw stop.signal.reason;
		},
	};
	const { errorMessage } = await registry.streamSimple(model, { messages }, { ...options, ...more, ...hooks }).result();
	if (!capture) throw new Failure("route", errorMessage ?? `${model.api} ignores Pi's onPayload or fetch option`);
	addSecrets(secrets, capture.request.headers);
	addSecrets(secrets, Object.fromEntries(new URL(capture.request.url).searchParams));
	return capture;
}

/**
 * Whether a request only fetches credentials, and may be let through. A model request sent by mistake is billed, so in
 * doubt the answer is no.
 */
function isTokenExchange(request: Request, body: string): boolean {
	return request.method === "GET" || /^(\{[^{[]*"grant_type"|([^{]*&)?grant_type=)/.test(body);
}
