import { zstdDecompressSync } from "node:zlib";
import type { Message, ModelsSimpleStreamOptions } from "@earendil-works/pi-ai";
import type { Payload, WireRequest } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { addSecrets, type Connection } from "./connection.ts";

export const PROBE_MESSAGES: Message[] = [{ role: "user", content: ".", timestamp: 0 }];

export interface Capture {
	request: WireRequest;
	/** As Pi built it from the messages, before `edit`. */
	payload: Payload;
	/** Pi would have sent the body in zstd. */
	isCompressed: boolean;
}

/** Has Pi build a request, with a fresh URL, auth and wire body, and takes it just before it would be sent. */
export async function captureRequest(
	connection: Connection,
	messages: Message[],
	edit: (payload: Payload) => Payload = (payload) => payload,
	options: ModelsSimpleStreamOptions = {},
): Promise<Capture> {
	let payload: Payload | undefined;
	let request: WireRequest | undefined;
	let isCompressed = false;
	const stop = new AbortController();
	const stream = connection.registry.streamSimple(
		connection.model,
		{ messages },
		{
			...connection.options,
			...options,
			signal: stop.signal,
			onPayload: (built) => {
				payload = built as Payload;
				return edit(payload);
			},
			fetch: async (input, init) => {
				const outgoing = new Request(input, init);
				isCompressed = outgoing.headers.get("content-encoding") === "zstd";
				const bytes = await outgoing.clone().arrayBuffer();
				const text = new TextDecoder().decode(isCompressed ? zstdDecompressSync(bytes) : bytes);
				if (!payload || isTokenExchange(outgoing, text)) return fetch(outgoing);
				request = toWireRequest(outgoing, text);
				stop.abort();
				throw stop.signal.reason;
			},
		},
	);
	const { errorMessage } = await stream.result();
	if (!request || !payload) {
		throw new Failure("route", errorMessage ?? `${connection.model.api} ignores Pi's onPayload or fetch option`);
	}
	addSecrets(connection.secrets, request.headers);
	addSecrets(connection.secrets, Object.fromEntries(new URL(request.url).searchParams));
	return { request, payload, isCompressed };
}

/** Anything in doubt is captured, because sending the model request by mistake would be billed. */
function isTokenExchange(request: Request, body: string): boolean {
	return request.method === "GET" || /^(\{[^{[]*"grant_type"|([^{]*&)?grant_type=)/.test(body);
}

function toWireRequest({ url, headers }: Request, body: string): WireRequest {
	const kept = [...headers].filter(([name]) => name !== "content-encoding" && name !== "content-length");
	return { url, headers: Object.fromEntries(kept), body: JSON.parse(body) };
}
