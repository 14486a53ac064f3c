import { zstdDecompressSync } from "node:zlib";
import type { Message, ModelsSimpleStreamOptions } from "@earendil-works/pi-ai";
import type { Adapter, Payload, WireRequest } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { createIdentity, endpointOf } from "../../identity/identity.ts";
import { modelName } from "../../identity/route.ts";
import type { Probe, Session } from "../session.ts";
import { addSecrets, type Connection } from "./connection.ts";

export interface Capture {
	request: WireRequest;
	/** As Pi built it from the messages, before `edit`. */
	payload: Payload;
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
				const text = await readBody(outgoing.clone());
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
	return { request, payload };
}

async function readBody(request: Request): Promise<string> {
	if (request.headers.get("content-encoding") !== "zstd") return request.text();
	return zstdDecompressSync(await request.arrayBuffer()).toString();
}

/** Anything in doubt is captured, because sending the model request by mistake would be billed. */
function isTokenExchange(request: Request, body: string): boolean {
	return request.method === "GET" || /^(\{[^{[]*"grant_type"|([^{]*&)?grant_type=)/.test(body);
}

function toWireRequest({ url, headers }: Request, body: string): WireRequest {
	const kept = [...headers].filter(([name]) => name !== "content-encoding" && name !== "content-length");
	return { url, headers: Object.fromEntries(kept), body: JSON.parse(body) };
}

/** Pi resolves parts of an identity inside the provider, so it is read off a captured request until auth changes. */
export function probe(session: Session, connection: Connection, adapter: Adapter): Probe["result"] {
	const { authDigest, route, model } = connection;
	const key = JSON.stringify([modelName(model), model.baseUrl, adapter.id]);
	const known = session.probes.get(key);
	if (known?.authDigest === authDigest) return known.result;

	const result = captureRequest(connection, [{ role: "user", content: ".", timestamp: 0 }]).then(
		({ request, payload }) => ({
			identity: createIdentity(route, { ...adapter.identify(request, route), endpoint: endpointOf(request.url) }),
			wireModel: payload.model,
		}),
	);
	session.probes.set(key, { authDigest, result });
	// A token exchange that failed once may work at the next turn.
	result.catch(() => session.probes.delete(key));
	return result;
}
