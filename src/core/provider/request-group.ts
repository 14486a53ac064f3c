import type { Usage } from "@earendil-works/pi-ai";
import type { Adapter } from "../../contract.ts";
import { describe, Failure, kindOf, mayPass } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import type { UsageKind } from "../../storage/notes.ts";
import { sumUsage } from "../../usage.ts";
import type { Host } from "../pi/host.ts";
import { type Half, logAttempt, type Send, type Target } from "./attempt.ts";
import type { Connection } from "./connection.ts";
import type { Connector, Identification } from "./connector.ts";

const FIRST_RETRY_DELAY_MS = 400;
/** A longer pause is not waited for within one compaction. */
const MAX_RETRY_AFTER_MS = 60_000;

/** What the requests of one compaction share: a deadline, a way to stop them all, secrets to hide, and a bill. */
export class RequestGroup {
	readonly #host: Host;
	readonly #connector: Connector;
	readonly #model: PiModel;
	readonly #controller = new AbortController();
	readonly signal = this.#controller.signal;
	readonly #secrets = new Set<string>();
	readonly #open = new Set<Promise<unknown>>();
	readonly #bill: { half: Half; model: PiModel; usage: Usage }[] = [];
	readonly #sessionId: string | undefined;
	#oneAtATime: boolean;
	#lastRetry = "";

	constructor(host: Host, connector: Connector, model: PiModel, sessionId?: string) {
		this.#host = host;
		this.#connector = connector;
		this.#model = model;
		this.#sessionId = sessionId;
		this.#oneAtATime = connector.traffic.isBusy(model);
		this.stopOn(host.closed);
		// By default the timeout limits only the checkpoint's request, which shows no progress. If set, it limits all.
		if (host.store.isSet("requestTimeoutMs", model)) this.stopOn(this.startDeadline());
	}

	/** Aborts after `requestTimeoutMs`, or with the group. */
	startDeadline(): AbortSignal {
		const { requestTimeoutMs } = this.#host.store.for(this.#model);
		const deadline = new AbortController();
		const failure = new Failure("deadline", `no answer within requestTimeoutMs (${requestTimeoutMs} ms)`);
		const timer = setTimeout(() => deadline.abort(failure), requestTimeoutMs).unref();
		this.signal.addEventListener("abort", () => clearTimeout(timer));
		return AbortSignal.any([this.signal, deadline.signal]);
	}

	stopOn(signal: AbortSignal): void {
		if (signal.aborted) this.stop(signal.reason);
		else signal.addEventListener("abort", () => this.stop(signal.reason), { signal: this.signal });
	}

	/** Closes every request that is still open. */
	stop(reason?: unknown): void {
		this.#controller.abort(reason);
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

	connect(model = this.#model): Promise<Connection> {
		return this.race(this.#connector.connect(model, { secrets: this.#secrets, sessionId: this.#sessionId }));
	}

	identify(connection: Connection, adapter: Adapter): Identification {
		return this.#connector.identify(connection, adapter);
	}

	/** Makes a request, and retries it after a transient failure. */
	async send<Result>(target: Target, send: Send<Result>, signal = this.signal): Promise<Result> {
		const { maxRetries } = this.#host.store.for(this.#model);
		for (let number = 1; ; number++) {
			const attempt = (): Promise<Result> =>
				logAttempt(this.#host.log, { ...target, number, signal }, send).catch((error) => this.#noteLimit(error));
			try {
				return await this.race(this.#inTurn(attempt, signal), signal);
			} catch (error) {
				signal.throwIfAborted();
				if (!isWaitedFor(error) || number > maxRetries) throw error;
				this.#lastRetry = `, attempt ${number + 1} (${this.describe(error).slice(0, 40)})`;
				await this.#pause(Math.max(error.retryAfterMs, FIRST_RETRY_DELAY_MS * 2 ** (number - 1)), signal);
			}
		}
	}

	/** Rethrows. After a rate limit, requests go one at a time, and none goes before the pause is over. */
	#noteLimit(error: unknown): never {
		if (kindOf(error) === "rate-limit") {
			this.#oneAtATime = true;
			if (isWaitedFor(error)) this.#holdTurn(this.#pause(error.retryAfterMs, this.signal).catch(() => undefined));
		}
		throw error;
	}

	#pause(ms: number, signal: AbortSignal): Promise<void> {
		const { promise, resolve } = Promise.withResolvers<void>();
		const timer = setTimeout(resolve, ms);
		return this.race(promise, signal).finally(() => clearTimeout(timer));
	}

	/** While requests go one at a time, none starts until `work` has settled. */
	#holdTurn<Result>(work: Promise<Result>): Promise<Result> {
		const held = work.finally(() => this.#open.delete(held));
		this.#open.add(held);
		return held;
	}

	async #inTurn<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
		while (this.#oneAtATime && this.#open.size > 0) await Promise.allSettled(this.#open);
		signal.throwIfAborted();
		const noteCancelled = (): void => this.#connector.noteCancelled();
		signal.addEventListener("abort", noteCancelled);
		return this.#holdTurn(attempt()).finally(() => signal.removeEventListener("abort", noteCancelled));
	}

	/** Keeps the elapsed time and the latest retry in the status line until `work` settles. */
	showProgress<Result>(activity: string, work: Promise<Result>): Promise<Result> {
		const { notices } = this.#host;
		const start = Date.now();
		const show = (): void =>
			notices.setStatus("activity", `${activity} ${Math.round((Date.now() - start) / 1000)}s${this.#lastRetry}`);
		const timer = setInterval(show, 1000).unref();
		show();
		return work.finally(() => {
			clearInterval(timer);
			notices.setStatus("activity", undefined);
		});
	}

	/** A few words on an error, without the secrets of any connection. */
	describe(error: unknown): string {
		return describe(error, this.#secrets);
	}

	charge(half: Half, model: PiModel, usage: Usage): void {
		if (usage.totalTokens > 0) this.#bill.push({ half, model, usage });
	}

	billed(half?: Half): Usage | undefined {
		return sumUsage(this.#bill.filter((charge) => !half || charge.half === half).map((charge) => charge.usage));
	}

	/** Stops the requests and adds their cost to the session's totals, for work that no compaction entry accounts for. */
	close(kind: UsageKind, note: string): void {
		const { journal, isClosed } = this.#host;
		this.stop();
		for (const { model, usage } of isClosed ? [] : this.#bill.splice(0)) {
			journal.appendUsage({ kind, provider: model.provider, model: model.id, usage, note });
		}
	}
}

function isWaitedFor(error: unknown): error is Failure & { retryAfterMs: number } {
	return mayPass(error) && error.retryAfterMs <= MAX_RETRY_AFTER_MS;
}
