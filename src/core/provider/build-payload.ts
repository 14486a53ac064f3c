import type { Message } from "@earendil-works/pi-ai";
import type { Payload } from "../../contract.ts";
import { takesFetchOption } from "../../protocols/providers.ts";
import { isObject } from "../../strings.ts";
import type { Connection } from "./connection.ts";
import { honoursFetch } from "./dry-run.ts";

/** The payload that Pi builds from these messages, or `undefined` if it cannot be had without sending it. */
export async function buildPayload(connection: Connection, messages: Message[]): Promise<Payload | undefined> {
	if (!(await honoursFetch(connection))) return undefined;
	const { registry, model, options } = connection;
	const stop = new AbortController();
	const halt = (): never => {
		stop.abort();
		throw stop.signal.reason;
	};
	let payload: unknown;
	const onPayload = (built: unknown): never => {
		payload = built;
		return halt();
	};
	// Throwing in `onPayload` stops all of Pi's own APIs. An extension's may go on, so `fetch` throws too.
	const guard = takesFetchOption(model) ? { fetch: halt } : {};
	await registry.streamSimple(model, { messages }, { ...options, ...guard, onPayload, signal: stop.signal }).result();
	return isObject(payload) ? payload : undefined;
}
