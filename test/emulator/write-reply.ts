import type { ServerResponse } from "node:http";
import { TLSSocket } from "node:tls";
import { type Fault, Rejection, type Reply } from "./types.ts";

/** Long enough for the client to have read what came before the reset. */
export const RESET_DELAY_MS = 50;

const namedEvent = (event: object): string =>
	`event: ${Reflect.get(event, "type")}\ndata: ${JSON.stringify(event)}\n\n`;

function encode(reply: Reply | Rejection): [status: number, type: string, content: string | Buffer] {
	if (reply instanceof Rejection) {
		const { status, body, message } = reply;
		return typeof body === "string" ? [status, "text/html", body] : [status, "application/json", message];
	}
	if ("json" in reply) return [200, "application/json", JSON.stringify(reply.json)];
	return [200, "text/event-stream", reply.events.map(namedEvent).join("")];
}

export function writeReply(response: ServerResponse, reply: Reply | Rejection, fault: Fault): void {
	const [status, type, content] = encode(reply);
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
