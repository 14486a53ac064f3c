import { kindOf, mayPass } from "../../failure.ts";
import { isUnchangedSince } from "../../storage/branch.ts";
import type { Result, SavedResult } from "../../storage/result.ts";
import type { Host } from "../pi/host.ts";
import type { Job, SlotState } from "../policy/snapshot.ts";
import type { RequestGroup } from "../provider/request-group.ts";

const RETRY_AFTER_OUTAGE_MS = 60_000;
const STATUS: Partial<Record<SlotState["type"], string>> = {
	running: "preparing compaction",
	ready: "compaction ready",
};

/** The one compaction under way, and what it has cost. */
export class Slot {
	/** The leaf when Pi last compacted, or tried to. */
	lastAttemptId: string | undefined;
	readonly #host: Host;
	#state: SlotState = { type: "empty" };
	#requests: RequestGroup | undefined;
	#settled: Promise<void> = Promise.resolve();
	#ranUntil = 0;
	#lastSaved: { id: string; payload: Job["payload"] } | undefined;

	constructor(host: Host) {
		this.#host = host;
	}

	get state(): SlotState {
		return this.#state;
	}

	/** Whether a job is running, or a background one ended at or after this time. */
	hasRunAheadSince(time: number): boolean {
		return this.#state.type === "running" || this.#ranUntil >= time;
	}

	/** The payload that a saved result was made from. Only that of the last result saved by this process is known. */
	payloadOf(savedId: string): Job["payload"] {
		return this.#lastSaved?.id === savedId ? this.#lastSaved.payload : undefined;
	}

	start(job: Job, requests: RequestGroup, work: Promise<Result>): void {
		this.#requests = requests;
		this.#enter({ type: "running", job });
		const finish = (outcome: () => SlotState): void => {
			requests.stop();
			if (this.#requests !== requests || this.#host.isClosed) return;
			if (!job.isAwaited) this.#ranUntil = Date.now();
			this.#enter(outcome());
		};
		this.#settled = work
			.then((result) => finish(() => this.#ready(job, requests, result)))
			.catch((error: unknown) => finish(() => failed(job, requests, error)));
	}

	/** Waits for the running job, which is dropped if the signal aborts. */
	async join(signal: AbortSignal): Promise<void> {
		signal.throwIfAborted();
		signal.addEventListener("abort", () => this.drop("the user cancelled"), { signal: this.#requests?.signal });
		await this.#requests?.showProgress("compacting", this.#settled);
	}

	adopt(job: Job, { id, result }: SavedResult): void {
		this.#enter({ type: "ready", job, result, savedId: id });
	}

	offer(details: object): void {
		if (this.#state.type === "ready") this.#enter({ ...this.#state, type: "offered", details });
	}

	/** Pi did not save the entry. It will ask again, so the result goes back to being ready. */
	takeBack(): void {
		if (this.#state.type !== "offered") return;
		const { job, result, savedId } = this.#state;
		this.#enter({ type: "ready", job: { ...job, isAwaited: false }, result, savedId });
	}

	/** Pi has saved the entry, which accounts for the cost. */
	complete(): void {
		this.#requests = undefined;
		this.#enter({ type: "empty" });
	}

	/** Closes any open request, and books the cost as unused. A result that is saved on the branch stays there. */
	drop(why: string): void {
		this.#requests?.close("compaction_unused", why);
		this.complete();
	}

	noteAttempt(): void {
		this.lastAttemptId = this.#host.ctx.sessionManager.getLeafId() ?? undefined;
	}

	#ready(job: Job, requests: RequestGroup, result: Result): SlotState {
		const hasCheckpoint = result.native.type === "checkpoint";
		return { type: "ready", job: { ...job, hasCheckpoint }, result, savedId: this.#save(job, requests, result) };
	}

	/** Saves a background result on the branch, so that it outlives this process. Returns the note's id. */
	#save({ coverage, payload, isAwaited }: Job, requests: RequestGroup, result: Result): string | undefined {
		const { journal, ctx, branch } = this.#host;
		this.#lastSaved = undefined;
		if (isAwaited || !journal.isOpen || !isUnchangedSince(branch, coverage.leafId, coverage.firstKeptEntryId))
			return undefined;
		requests.close("compaction_prepared", "a compaction made ahead of time");
		journal.append("prepared", result);
		this.#lastSaved = { id: ctx.sessionManager.getLeafId() ?? "", payload };
		return this.#lastSaved.id;
	}

	#enter(state: SlotState): void {
		this.#state = state;
		if (this.#host.isClosed) return;
		const isAhead = state.type !== "empty" && !state.job.isAwaited;
		this.#host.notices.setStatus("slot", isAhead ? STATUS[state.type] : undefined);
		if (state.type === "failed") this.#host.noteError(`A summary failed: ${state.reason}`);
	}
}

function failed(job: Job, requests: RequestGroup, error: unknown): SlotState {
	const retryAt = mayPass(error) ? Date.now() + Math.max(RETRY_AFTER_OUTAGE_MS, error.retryAfterMs) : undefined;
	return { type: "failed", job, reason: requests.describe(error), isFinal: kindOf(error) === "quota", retryAt };
}
