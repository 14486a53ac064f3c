import type { Usage } from "@earendil-works/pi-ai";
import { describe, Failure, kindOf } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import { sumUsage } from "../../usage.ts";
import type { Connection } from "./connection.ts";
import type { Connector } from "./connector.ts";

export type Half = "native" | "portable";

export interface Charge {
	half: Half;
	model: PiModel;
	usage: Usage;
}

export interface LineTerms {
	/** Aborts when the session ends. */
	closed: AbortSignal;
	maxRetries: number;
	requestTimeoutMs: number;
	/** The timeout binds everything, and not only the native call, which shows no progress. */
	timesEverything: boolean;
	/** Pi's limit on a silent provider. */
	idleTimeoutMs: number;
	oneAtATime: boolean;
	/** In place of the session's own. */
	sessionId?: string | undefined;
}

const FIRST_RETRY_DELAY_MS = 400;

/** What the requests of one compaction share: a deadline, a way to stop them all, secrets to hide, and a bill. */
export class Line {
	readonly connector: Connector;
	readonly terms: LineTerms;
	readonly #controller = new AbortController();
	readonly #connections: Connection[] = [];
	readonly #open = new Set<Promise<unknown>>();
	readonly #bill: Charge[] = [];
	#oneAtATime: boolean;
	#cancelled = 0;
	/** The latest retry, for the status line. */
	lastRetry = "";

	constructor(connector: Connector, terms: LineTerms) {
		this.connector = connector;
		this.terms = terms;
		this.#oneAtATime = terms.oneAtATime;
		this.stopOn(terms.closed);
		if (terms.timesEverything) this.stopOn(this.startDeadline());
	}

	get signal(): AbortSignal {
		return this.#controller.signal;
	}

	/** Aborts after `requestTimeoutMs`, or with the line. */
	startDeadline(): AbortSignal {
		const { requestTimeoutMs } = this.terms;
		const deadline = new AbortController();
		const failure = new Failure("deadline", `no answer within requestTimeoutMs (${requestTimeoutMs} ms)`);
		const timer = setTimeout(() => deadline.abort(failure), requestTimeoutMs).unref();
		this.signal.addEventListener("abort", () => clearTimeout(timer));
		return AbortSignal.any([this.signal, deadline.signal]);
	}

	stopOn(signal: AbortSignal): void {
		const stop = (): void => this.#controller.abort(signal.reason);
		if (signal.aborted) stop();
		else signal.addEventListener("abort", stop, { signal: this.signal });
	}

	/** Closes every request that is still open. */
	stop(): void {
		this.#controller.abort();
	}

	/** Settles when the signal aborts, even if `promise` pays no attention to it. */
	race<Result>(promise: Promise<Result>, signal = this.signal): Promise<Result> {
		return new Promise((resolve, reject) => {
			const abort = (): void => reject(signal.reason);
			if (signal.aborted) abort();
			signal.addEventListener("abort", abort);
			promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
		});
	}

	async connect(model: PiModel): Promise<Connection> {
		const connection = await this.race(this.connector.connect(model));
		this.#connections.push(connection);
		const { sessionId = connection.options.sessionId } = this.terms;
		return { ...connection, options: { ...connection.options, sessionId } };
	}

	/** Makes a request, and again after a transient failure. A rate limit ends sending side by side. */
	async send<Result>(attempt: () => Promise<Result>, signal = this.signal): Promise<Result> {
		for (let retries = 0; ; retries++) {
			try {
				return await this.race(this.#inTurn(attempt, signal), signal);
			} catch (error) {
				signal.throwIfAborted();
				this.#oneAtATime ||= kindOf(error) === "rate-limit";
				const pauseMs = error instanceof Failure ? error.retryAfterMs : undefined;
				if (pauseMs === undefined || retries >= this.terms.maxRetries) throw error;
				this.lastRetry = `attempt ${retries + 2} (${this.describe(error).slice(0, 40)})`;
				await this.#pause(Math.max(pauseMs, FIRST_RETRY_DELAY_MS * 2 ** retries), signal);
			}
		}
	}

	async #inTurn<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
		while (this.#oneAtATime && this.#open.size > 0) await Promise.allSettled(this.#open);
		signal.throwIfAborted();
		const request = attempt();
		const noteCancelled = (): number => this.#cancelled++;
		this.#open.add(request);
		signal.addEventListener("abort", noteCancelled);
		try {
			return await request;
		} finally {
			signal.removeEventListener("abort", noteCancelled);
			this.#open.delete(request);
		}
	}

	async #pause(milliseconds: number, signal: AbortSignal): Promise<void> {
		const { promise, resolve } = Promise.withResolvers<void>();
		const timer = setTimeout(resolve, milliseconds);
		await this.race(promise, signal).finally(() => clearTimeout(timer));
	}

	/** One line about an error, without the secrets of any connection. */
	describe(error: unknown): string {
		const secrets = this.#connections.flatMap((connection) => [...connection.secrets]);
		return describe(error, secrets);
	}

	charge(half: Half, model: PiModel, usage: Usage): void {
		if (usage.totalTokens > 0) this.#bill.push({ half, model, usage });
	}

	billed(half?: Half): Usage | undefined {
		return sumUsage(this.#bill.filter((charge) => !half || charge.half === half).map((charge) => charge.usage));
	}

	/** Stops, and hands over the charges and the number of requests that were cut short, so that each is counted once. */
	close(): { charges: Charge[]; cancelled: number } {
		this.stop();
		const cancelled = this.#cancelled;
		this.#cancelled = 0;
		return { charges: this.#bill.splice(0), cancelled };
	}
}
