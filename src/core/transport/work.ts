import type { Usage } from "@earendil-works/pi-ai";
import type { TokenUsage } from "../../contract.ts";
import { describe, Failure } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Session } from "../session.ts";
import type { Connection } from "./connection.ts";

export type Half = "native" | "portable";

/** What the requests of one compaction share: a deadline, a way to stop them all, and a bill. */
export class Work {
	readonly session: Session;
	readonly settings: Settings;
	readonly #controller = new AbortController();
	readonly #deadline: NodeJS.Timeout;
	readonly #connections: Connection[] = [];
	#bill: { half: Half; model: PiModel; usage: Usage }[] = [];
	#retry = "";

	constructor(session: Session, signal?: AbortSignal) {
		this.session = session;
		this.settings = session.settings;
		const { requestTimeoutMs } = this.settings;
		const timeout = new Failure("timeout", `no answer within requestTimeoutMs (${requestTimeoutMs} ms)`);
		this.#deadline = setTimeout(() => this.#controller.abort(timeout), requestTimeoutMs).unref();
		this.stopOn(session.closed);
		if (signal) this.stopOn(signal);
	}

	get signal(): AbortSignal {
		return this.#controller.signal;
	}

	stopOn(signal: AbortSignal): void {
		if (signal.aborted) this.stop();
		else signal.addEventListener("abort", () => this.stop(), { signal: this.signal });
	}

	/** Closes every request that is still open. */
	stop(): void {
		clearTimeout(this.#deadline);
		this.#controller.abort();
	}

	/** Settles when the work stops, even if `promise` pays no attention to the signal. */
	race<Result>(promise: Promise<Result>): Promise<Result> {
		return new Promise((resolve, reject) => {
			if (this.signal.aborted) reject(this.signal.reason);
			this.signal.addEventListener("abort", () => reject(this.signal.reason));
			promise.then(resolve, reject);
		});
	}

	/** Remembers a connection's secrets, so that `describe` can hide them. */
	track(connection: Connection): Connection {
		this.#connections.push(connection);
		return connection;
	}

	describe(error: unknown): string {
		return describe(
			error,
			this.#connections.flatMap(({ secrets }) => [...secrets]),
		);
	}

	noteRetry(attempt: number, error: unknown): void {
		this.#retry = `, attempt ${attempt} (${this.describe(error).slice(0, 40)})`;
	}

	/** Keeps the elapsed time and the attempt in the status line until the returned function is called. */
	showProgress(activity: string): () => void {
		const start = Date.now();
		const show = (): void =>
			this.session.showStatus(`${activity} ${Math.round((Date.now() - start) / 1000)}s${this.#retry}`);
		const timer = setInterval(show, 1000).unref();
		show();
		return () => {
			clearInterval(timer);
			this.session.showStatus();
		};
	}

	charge(half: Half, model: PiModel, usage: Usage): void {
		if (usage.totalTokens > 0) this.#bill.push({ half, model, usage });
	}

	billed(half?: Half): Usage | undefined {
		const usages = this.#bill.filter((item) => !half || item.half === half).map((item) => item.usage);
		return usages.length > 0 ? usages.reduce(addUsage) : undefined;
	}

	/** Stops, and adds to the session's totals what no compaction entry will account for. */
	close(kind: string, note: string): void {
		this.stop();
		for (const { model, usage } of this.session.isClosed ? [] : this.#bill) {
			this.session.pi.appendUsage({ kind, provider: model.provider, model: model.id, usage, note });
		}
		this.#bill = [];
	}
}

function addUsage(first: Usage, second: Usage): Usage {
	return {
		...addParts(first, second),
		totalTokens: first.totalTokens + second.totalTokens,
		cost: { ...addParts(first.cost, second.cost), total: first.cost.total + second.cost.total },
	};
}

function addParts(first: TokenUsage, second: TokenUsage): TokenUsage {
	return {
		input: first.input + second.input,
		output: first.output + second.output,
		cacheRead: first.cacheRead + second.cacheRead,
		cacheWrite: first.cacheWrite + second.cacheWrite,
	};
}
