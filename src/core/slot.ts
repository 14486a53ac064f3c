import { isUnchangedSince, readBranch } from "../storage/branch.ts";
import { appendRecord } from "../storage/records.ts";
import type { Result, SavedResult } from "../storage/result.ts";
import type { Host } from "./host/host.ts";
import type { Line } from "./line/line.ts";
import type { Lines } from "./lines.ts";
import type { Job, SlotState } from "./policy/snapshot.ts";

export type Outcome = { type: "ready"; result: Result } | Omit<Extract<SlotState, { type: "failed" }>, "job">;

const STATUS: Partial<Record<SlotState["type"], string>> = {
	running: "preparing compaction",
	ready: "compaction ready",
};

/** The one compaction under way, and what it has cost. */
export class Slot {
	/** Called after every change of state. */
	onChange = (): void => {};
	readonly #host: Host;
	readonly #lines: Lines;
	#state: SlotState = { type: "empty" };
	#line: Line | undefined;
	#settled: Promise<void> = Promise.resolve();
	#ranUntil = 0;
	#lastSaved: { id: string; payload: Job["payload"] } | undefined;

	constructor(host: Host, lines: Lines) {
		this.#host = host;
		this.#lines = lines;
	}

	get state(): SlotState {
		return this.#state;
	}

	hasRunAheadSince(time: number): boolean {
		return this.#state.type === "running" || this.#ranUntil >= time;
	}

	/** The request that a saved result was made from, if that was the last one made here. */
	payloadOf(savedId: string): Job["payload"] {
		return this.#lastSaved?.id === savedId ? this.#lastSaved.payload : undefined;
	}

	start(job: Job, line: Line, work: Promise<Outcome>): void {
		this.#line = line;
		this.#enter({ type: "running", job });
		this.#settled = work
			.then((outcome) => {
				if (this.#line === line && !this.#host.isClosed) this.#finish(job, line, outcome);
			})
			.catch((error: unknown) => this.#enter({ type: "failed", job, reason: line.describe(error), isFinal: false }));
	}

	/** Waits for the running job, which is dropped if the signal aborts. */
	async join(signal: AbortSignal): Promise<void> {
		const line = this.#line;
		if (!line) return;
		signal.throwIfAborted();
		signal.addEventListener("abort", () => this.drop("the user cancelled"), { signal: line.signal });
		await this.#lines.showProgress(line, "compacting", this.#settled);
	}

	adopt(job: Job, { id, result }: SavedResult): void {
		this.#enter({ type: "ready", job, result, savedId: id });
	}

	offer(details: object): void {
		if (this.#state.type === "ready") this.#enter({ ...this.#state, type: "offered", details });
	}

	/** Pi has saved the entry, which accounts for the cost. */
	complete(): void {
		if (this.#line) this.#lines.release(this.#line);
		this.drop("it was applied");
	}

	/** Closes any open request, and records the cost as unused. A result that is on the branch stays there. */
	drop(why: string): void {
		if (this.#line) this.#lines.close(this.#line, "compaction_unused", why);
		this.#line = undefined;
		this.#enter({ type: "empty" });
	}

	#finish(job: Job, line: Line, outcome: Outcome): void {
		line.stop();
		if (!job.isAskedFor) this.#ranUntil = Date.now();
		if (outcome.type === "failed") return void this.#enter({ ...outcome, job });
		const savedId = job.isAskedFor ? undefined : this.#save(line, outcome.result);
		this.#lastSaved = savedId ? { id: savedId, payload: job.payload } : undefined;
		this.#enter({ ...outcome, job, savedId });
	}

	/** Puts a result on the branch, so that it outlives this process, and returns the id of the record. */
	#save(line: Line, result: Result): string | undefined {
		const { pi, ctx } = this.#host;
		const { leafId, firstKeptEntryId } = result.coverage;
		if (!isUnchangedSince(readBranch(ctx.sessionManager), leafId, firstKeptEntryId)) return undefined;
		this.#lines.close(line, "compaction_prepared", "a compaction made ahead of time");
		appendRecord(pi, "prepared", result);
		return ctx.sessionManager.getLeafId() ?? undefined;
	}

	#enter(state: SlotState): void {
		this.#state = state;
		if (this.#host.isClosed) return;
		const isAhead = state.type !== "empty" && !state.job.isAskedFor;
		this.#host.notices.setStatus("slot", isAhead ? STATUS[state.type] : undefined);
		this.onChange();
	}
}
