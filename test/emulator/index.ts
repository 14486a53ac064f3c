import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { type WebSocket, WebSocketServer } from "ws";
import { Admission } from "./admission.ts";
import { splitRecords } from "./model.ts";
import { PromptCache } from "./prompt-cache.ts";
import { failureEvents } from "./responses.ts";
import { invalid } from "./responses-rules.ts";
import {
	type Behaviour,
	type Exchange,
	type Fault,
	type Kind,
	type Provider,
	Rejection,
	type Reply,
	type Wire,
} from "./types.ts";
import { Vault } from "./vault.ts";
import { wireOf } from "./wires.ts";
import { RESET_DELAY_MS, writeReply } from "./write-reply.ts";

export type { Exchange, Fault, Kind } from "./types.ts";

export interface Options extends Partial<Behaviour> {
	sizes?: Partial<Provider["sizes"]>;
	latencyMs?(exchange: Exchange): number;
	/** Keep only the accounting of each exchange, for long runs. */
	forgetBodies?: boolean;
	tls?: ServerOptions;
}

const MAX_FRAME_BYTES = 16 * 2 ** 20;
/** As Anthropic words it. */
const TOO_LARGE = { type: "error", error: { type: "request_too_large", message: "Request exceeds the maximum size" } };

/** A stand-in for the providers, on loopback. The first segment of a path names the backend. */
export class Emulator implements Provider {
	readonly exchanges: Exchange[] = [];
	readonly vault = new Vault();
	readonly cache: PromptCache = new PromptCache(this);
	readonly sizes: Provider["sizes"];
	windowOf: Provider["windowOf"] = () => Number.POSITIVE_INFINITY;
	concurrency = Number.POSITIVE_INFINITY;
	slots = Number.POSITIVE_INFINITY;
	reportsUsage = true;
	caches = true;
	cacheLifetimeMs: Behaviour["cacheLifetimeMs"];
	maxBodyBytes = Number.POSITIVE_INFINITY;
	dropsCheckpoints = false;
	compactsAfterAnswering = false;
	respond: Behaviour["respond"];
	remember: Behaviour["remember"];
	url = "";
	readonly #admission = new Admission(() => this.slots);
	#faults: { kind: Kind; fault: Fault; times: number }[] = [];
	readonly #options: Options;
	readonly #server;
	readonly #sockets: WebSocketServer;

	constructor(options: Options) {
		const { sizes, latencyMs: _latency, forgetBodies: _forget, tls, ...behaviour } = options;
		for (const [name, value] of Object.entries(behaviour)) if (value !== undefined) Reflect.set(this, name, value);
		this.#options = options;
		this.sizes = { reply: 2, commentary: 0, summary: 20, checkpoint: 200, ...sizes };
		this.#server = tls ? createTlsServer(tls) : createServer();
		this.#server.on("request", (request, response) =>
			this.#serveHttp(request, response).catch(() => response.destroy()),
		);
		this.#sockets = new WebSocketServer({ server: this.#server, maxPayload: MAX_FRAME_BYTES });
		this.#sockets.on("connection", (socket, request) => this.#serveSocket(socket, request));
	}

	static async start(options: Options = {}): Promise<Emulator> {
		const emulator = new Emulator(options);
		await once(emulator.#server.listen(0, "127.0.0.1"), "listening");
		emulator.url = `${options.tls ? "https" : "http"}://127.0.0.1:${(emulator.#server.address() as AddressInfo).port}`;
		return emulator;
	}

	close(): void {
		for (const socket of this.#sockets.clients) socket.terminate();
		this.#server.closeAllConnections();
		this.#server.close();
	}

	/** Applies a fault to the next `times` requests of a kind. */
	fail(kind: Kind, fault: Fault, times = Number.POSITIVE_INFINITY): void {
		this.#faults.push({ kind, fault, times });
	}

	/** Leaves requests of these kinds unanswered until the returned function is called. */
	hold(...kinds: Kind[]): () => void {
		const { promise, resolve } = Promise.withResolvers<void>();
		for (const kind of kinds) this.fail(kind, { hold: promise });
		return resolve;
	}

	recover(): void {
		this.#faults = [];
	}

	all(...kinds: Kind[]): Exchange[] {
		return this.exchanges.filter((exchange) => kinds.includes(exchange.kind));
	}

	rejected(): Exchange[] {
		return this.exchanges.filter((exchange) => exchange.error);
	}

	last(kind: Kind = "turn"): Exchange {
		const exchange = this.all(kind).at(-1);
		if (!exchange) throw new Error(`the emulator got no ${kind} request`);
		return exchange;
	}

	#receive(request: IncomingMessage, transport: Exchange["transport"], raw: string, body: Exchange["body"]) {
		const { url: path = "", headers } = request;
		const wire = wireOf(path);
		const seen = { backend: path.split("/")[1], path, transport, headers, raw, body, model: body.model };
		const blank = { lines: [], tools: [], droppedThinking: 0, queuedMs: 0, abandoned: false, receivedAt: Date.now() };
		const exchange: Exchange = { ...seen, ...blank, kind: "turn", hasCheckpoint: false };
		Object.assign(exchange, wire.classify(exchange));
		this.exchanges.push(exchange);
		if (this.#admission.size >= this.concurrency) {
			const rejection = wire.refuse(429, "Rate limit reached: too many concurrent requests.");
			exchange.error = rejection.message;
			return { exchange, fault: {} as Fault, outcome: Promise.resolve(rejection) };
		}
		const fault: Fault = this.#faults.find((item) => item.kind === exchange.kind && item.times-- > 0)?.fault ?? {};
		return { exchange, fault, outcome: this.#answer(exchange, fault, wire) };
	}

	async #answer(exchange: Exchange, fault: Fault, wire: Wire): Promise<Reply | Rejection> {
		const queued = this.#admission.enter(exchange);
		if (queued) {
			await queued;
			exchange.queuedMs = Date.now() - exchange.receivedAt;
			if (exchange.abandoned) return wire.refuse(499, "The client left the queue.");
		}
		let outcome: Reply | Rejection;
		try {
			if (Buffer.byteLength(exchange.raw) > this.maxBodyBytes) throw new Rejection(413, TOO_LARGE);
			if (fault.status)
				throw new Rejection(fault.status, (fault.body ?? { error: { message: "Emulated failure." } }) as object);
			const generate = wire.read(exchange, this);
			exchange.lines = splitRecords(exchange.lines);
			const reply = generate(fault.answer);
			outcome = fault.rewrite?.(reply) ?? reply;
			const latency = this.#options.latencyMs?.(exchange);
			if (this.#options.forgetBodies) Object.assign(exchange, { raw: "", body: { stream: true }, lines: [] });
			if (latency) await new Promise((resolve) => setTimeout(resolve, latency).unref());
		} catch (error) {
			// Anything else is a request too malformed to read, which a provider also refuses.
			outcome = error instanceof Rejection ? error : wire.refuse(400, `The request could not be read: ${error}`);
			exchange.error = outcome.message;
		}
		await fault.hold;
		return outcome;
	}

	async #serveHttp(request: IncomingMessage, response: ServerResponse): Promise<void> {
		const bytes = await buffer(request);
		const raw = (request.headers["content-encoding"] === "zstd" ? zstdDecompressSync(bytes) : bytes).toString();
		const body = JSON.parse(raw);
		if (body.previous_response_id) {
			const rejection = invalid("Previous response not found.", "previous_response_id", "previous_response_not_found");
			response.writeHead(400, { "content-type": "application/json" }).end(rejection.message);
			return;
		}
		const { exchange, fault, outcome: pending } = this.#receive(request, "http", raw, body);
		response.on("close", () => {
			exchange.abandoned = !response.writableFinished;
			this.#admission.leave(exchange);
		});

		const outcome = await pending;
		const isStreamedError = fault.inStream || (body.stream && exchange.error?.includes("context_length_exceeded"));
		const reply = outcome instanceof Rejection && isStreamedError ? { events: failureEvents(outcome) } : outcome;
		const finish = (): void => writeReply(response, reply, fault, wireOf(exchange.path).framing);
		if (fault.respond) fault.respond(response, finish);
		else finish();
	}

	/** Like Codex's socket, it keeps the last input and output, which `previous_response_id` continues. */
	#serveSocket(socket: WebSocket, request: IncomingMessage): void {
		let previous: { id: string; items: object[] } | undefined;
		socket.on("error", () => socket.terminate());
		socket.on("message", async (data) => {
			const send = (event: object): void => socket.send(JSON.stringify(event));
			const raw = data.toString();
			const { type: _create, previous_response_id: continued, ...body } = JSON.parse(raw);
			if (continued && continued !== previous?.id) {
				return send({ type: "error", error: { code: "previous_response_not_found", message: "Not found." } });
			}
			const input = [...(continued && previous ? previous.items : []), ...body.input];
			const { exchange, fault, outcome: pending } = this.#receive(request, "websocket", raw, { ...body, input });
			const abandon = (): void => {
				exchange.abandoned = true;
				this.#admission.leave(exchange);
			};
			socket.once("close", abandon);
			const outcome = await pending;
			socket.off("close", abandon);
			this.#admission.leave(exchange);
			if (outcome instanceof Rejection) return send({ type: "error", status: outcome.status, ...outcome.body });

			const events = ("events" in outcome ? outcome.events : []) as Exchange["body"][];
			const output = events.filter((event) => event.type === "response.output_item.done").map((event) => event.item);
			previous = { id: events[0]?.response.id, items: [...input, ...output] };
			events.forEach(send);
			if (fault.reset) setTimeout(() => socket.terminate(), RESET_DELAY_MS);
		});
	}
}
