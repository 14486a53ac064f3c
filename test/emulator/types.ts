import type { IncomingHttpHeaders } from "node:http";
import type { PromptCache } from "./prompt-cache.ts";
import type { Vault } from "./vault.ts";

/** `summary` is the conversation plus one instruction. `transcript` is a request of Pi's summariser. */
export type Kind = "turn" | "warm-up" | "native" | "summary" | "transcript";

/** One piece of a request, whatever the wire format. `retained` is user text kept beside a checkpoint. */
export interface Line {
	role: "system" | "user" | "retained" | "assistant" | "tool" | "checkpoint";
	text: string;
}

export interface Tokens {
	input: number;
	cacheRead: number;
	cacheWrite: number;
	output: number;
}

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

export interface Provider {
	vault: Vault;
	cache: PromptCache;
	/** The context window of a model, in tokens. */
	windowOf(backend: string, model: string): number;
	/** In tokens. `commentary` is what the model writes beside a tool call. */
	sizes: { reply: number; commentary: number; summary: number; checkpoint: number };
}

export type Reply = { json: object } | { events: object[] };

/** One wire format. `read` fills in the exchange or throws a `Rejection`, and returns the way to answer it. */
export interface Wire {
	classify(exchange: Exchange): Pick<Exchange, "kind" | "hasCheckpoint">;
	read(exchange: Exchange, provider: Provider): (override?: Answer) => Reply;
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
