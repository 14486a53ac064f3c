import type { PiModel } from "../identity/route.ts";
import { appendRecord, type UsageKind } from "../storage/records.ts";
import type { Host } from "./host/host.ts";
import type { Connector } from "./line/connector.ts";
import { type Charge, Line } from "./line/line.ts";
import type { Routes } from "./registry/routes.ts";

/** The longest that a timer can wait, which stands for Pi's "no limit". */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** Opens lines on this session's terms, and puts what they cost into its totals. */
export class Lines {
	readonly connector: Connector;
	readonly #host: Host;
	readonly #routes: Routes;
	#cancelled = 0;

	constructor(host: Host, connector: Connector, routes: Routes) {
		this.#host = host;
		this.connector = connector;
		this.#routes = routes;
	}

	open(model: PiModel, sessionId?: string): Line {
		const { closed, store, piSettings } = this.#host;
		const { maxRetries, requestTimeoutMs } = store.for(model);
		return new Line(this.connector, {
			closed,
			maxRetries,
			requestTimeoutMs,
			timesEverything: store.isSet("requestTimeoutMs", model),
			idleTimeoutMs:
				piSettings.getProviderRetrySettings().timeoutMs ?? (piSettings.getHttpIdleTimeoutMs() || MAX_TIMEOUT_MS),
			oneAtATime: this.#routes.isBusy(model),
			sessionId,
		});
	}

	/** Stops a line whose cost is in a compaction entry. */
	release(line: Line): Charge[] {
		const { charges, cancelled } = line.close();
		this.#cancelled += cancelled;
		return charges;
	}

	/** Stops a line, and records what no compaction entry will account for. */
	close(line: Line, kind: UsageKind, note: string): void {
		const charges = this.release(line);
		for (const { model, usage } of this.#host.isClosed ? [] : charges) {
			this.#host.pi.appendUsage({ kind, provider: model.provider, model: model.id, usage, note });
		}
	}

	/** Done apart from `close`, so that an abort or a move to another branch itself writes nothing. */
	recordCancelled(): void {
		if (this.#cancelled > 0) appendRecord(this.#host.pi, "cancelled", { requests: this.#cancelled });
		this.#cancelled = 0;
	}

	/** Keeps the elapsed time and the latest retry in the status line until `work` settles. */
	async showProgress<Result>(line: Line, activity: string, work: Promise<Result>): Promise<Result> {
		const { notices } = this.#host;
		const start = Date.now();
		const show = (): void => {
			const elapsed = `${activity} ${Math.round((Date.now() - start) / 1000)}s`;
			notices.setStatus("activity", line.lastRetry ? `${elapsed}, ${line.lastRetry}` : elapsed);
		};
		const timer = setInterval(show, 1000).unref();
		show();
		try {
			return await work;
		} finally {
			clearInterval(timer);
			notices.setStatus("activity", undefined);
		}
	}
}
