import type { ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { type Fault, type Framing, Rejection, type Reply } from "./types.ts";

/** Long enough for the client to have read what came before the reset. */
export const RESET_DELAY_MS = 50;

const NAMED_EVENTS: Framing = {
	type: "text/event-stream",
	encode: (events) =>
		events.map((event) => `event: ${Reflect.get(event, "type")}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
};

export function dataEvents(ending = ""): Framing {
	const encode = (events: object[]): string =>
		events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") + ending;
	return { ...NAMED_EVENTS, encode };
}

function encode(reply: Reply | Rejection, framing: Framing): [status: number, type: string, content: string | Buffer] {
	if (reply instanceof Rejection) {
		const { status, body, message } = reply;
		return typeof body === "string" ? [status, "text/html", body] : [status, "application/json", message];
	}
	if ("json" in reply) return [200, "application/json", JSON.stringify(reply.json)];
	return [200, framing.type, framing.encode(reply.events)];
}

export function writeReply(
	response: ServerResponse,
	reply: Reply | Rejection,
	fault: Fault,
	framing = NAMED_EVENTS,
): void {
	const [status, type, content] = encode(reply, framing);
	if (!response.headersSent) response.writeHead(status, { "content-type": type, ...fault.headers });
	if (!("events" in reply && (fault.keepOpen || fault.reset))) {
		response.end(content);
		return;
	}
	response.write(content);
	const { socket } = response;
	const reset = (): unknown => (socket instanceof TLSSocket ? socket.destroy() : socket?.resetAndDestroy());
	if (fault.reset) setTimeout(() => socket?.destroyed || reset(), RESET_DELAY_MS);
}
