import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import type { PromptCache } from "./prompt-cache.ts";
import type { Vault } from "./vault.ts";

/** `summary` is the conversation plus one instruction. `transcript` holds it as one text, from us or from Pi. */
export type Kind = "turn" | "warm-up" | "native" | "summary" | "transcript";

/**
 * One piece of a request, whatever the wire format. `retained` is user text kept beside a checkpoint, and `record` is
 * a `<history-record>`.
 */
export interface Line {
	role: "system" | "user" | "retained" | "assistant" | "tool" | "checkpoint" | "record";
	text: string;
}

export interface Tokens {
	input: number;
	cacheRead: number;
	cacheWrite: number;
	output: number;
}

export const NO_TOKENS: Tokens = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };

/** A request as the provider saw it, and what became of it. */
export interface Exchange {
	backend: string;
	path: string;
	transport: "http" | "websocket";
	headers: IncomingHttpHeaders;
	raw: string;
	// biome-ignore lint/suspicious/noExplicitAny: tests reach into bodies of every wire format
	body: any;
	model: string;
	kind: Kind;
	lines: Line[];
	tools: string[];
	/** Whether it carried a checkpoint, readable or not. */
	hasCheckpoint: boolean;
	droppedThinking: number;
	/** The level at which the model really thinks, whatever the request meant to ask for. */
	effort?: string;
	/** How long it waited for a slot. */
	queuedMs: number;
	usage?: Tokens;
	error?: string;
	/** The client closed the connection before the reply was complete. */
	abandoned: boolean;
	receivedAt: number;
}

export interface Answer {
	text?: string;
	calls?: { name: string; arguments: object }[];
	cutOff?: boolean;
}

/** How the provider and its model behave. Each can be changed while the emulator runs. */
export interface Behaviour {
	/** Requests above this many at once get a 429. */
	concurrency: number;
	/** Requests above this many at once wait in line. */
	slots: number;
	reportsUsage: boolean;
	/** `false` is a gateway that never caches a prompt. */
	caches: boolean;
	/** In place of the provider's own lifetime. */
	cacheLifetimeMs?: number;
	/** A larger request gets a 413. */
	maxBodyBytes: number;
	/** Strips checkpoints from a request, and answers as if there had been none. */
	dropsCheckpoints: boolean;
	/** An in-stream compaction item follows the answer instead of leading it. */
	compactsAfterAnswering: boolean;
	/** Answers in place of the script, unless it returns nothing. */
	respond?(exchange: Exchange): Answer | undefined;
	/** What summaries and checkpoints keep, in place of every fact. */
	remember?(lines: Line[]): string;
}

export interface Provider extends Behaviour {
	vault: Vault;
	cache: PromptCache;
	/** The context window of a model, in tokens. */
	windowOf(backend: string, model: string): number;
	/** In tokens. `commentary` is what the model writes beside a tool call. */
	sizes: { reply: number; commentary: number; summary: number | ((exchange: Exchange) => number); checkpoint: number };
}

export type Reply = { json: object } | { events: object[] };

/** What goes wrong with a request. The parts combine. */
export interface Fault {
	/** Wait for this before answering. */
	hold?: Promise<unknown>;
	/** Answer with this error. */
	status?: number;
	body?: object | string;
	headers?: Record<string, string>;
	/** Deliver a rejection inside a stream that began with HTTP 200. */
	inStream?: boolean;
	/** The stream stays open after its final event. */
	keepOpen?: boolean;
	/** The connection is reset after the final event. */
	reset?: boolean;
	/** What the model says instead. */
	answer?: Answer;
	// biome-ignore lint/suspicious/noExplicitAny: tests rewrite replies of every wire format
	rewrite?(reply: any): Reply;
	/** Take over the HTTP response. `finish` writes the proper reply. */
	respond?(response: ServerResponse, finish: () => void): void;
}

/** How events are put on the wire. */
export interface Framing {
	type: string;
	encode(events: object[]): string | Buffer;
}

/** One wire format. `read` fills in the exchange or throws a `Rejection`, and returns the way to answer it. */
export interface Wire {
	classify(exchange: Exchange): Pick<Exchange, "kind" | "hasCheckpoint"> & { model?: string };
	/** Named server-sent events, unless given. */
	framing?: Framing;
	read(exchange: Exchange, provider: Provider): (override?: Answer) => Reply;
	/** An error in this format's envelope. */
	refuse(status: number, message: string): Rejection;
}

export class Rejection extends Error {
	status: number;
	body: object;

	constructor(status: number, body: object) {
		super(JSON.stringify(body));
		this.status = status;
		this.body = body;
	}
}
