import { type AssistantMessage, getCacheWarmingDelayMs } from "@earendil-works/pi-ai";
import { buildEntry } from "../../src/core/compaction/entry.ts";
import { knownCacheLifetime, lastRequestTime } from "../../src/core/policy/cache.ts";
import { type Decision, decide } from "../../src/core/policy/decide.ts";
import { type DueReason, whyDue } from "../../src/core/policy/due.ts";
import { type Limits, readSituation } from "../../src/core/policy/situation.ts";
import { maxHeadStart } from "../../src/core/policy/sizes.ts";
import type { Asked, Choice, SlotState, Snapshot, Trigger, Turn } from "../../src/core/policy/snapshot.ts";
import { Registry } from "../../src/core/registry/registry.ts";
import { createIdentity } from "../../src/identity/identity.ts";
import { compactAtTokens } from "../../src/settings/compact-at.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../src/settings/settings.ts";
import type { Branch } from "../../src/storage/branch.ts";
import type { RecordPlace } from "../../src/storage/details.ts";
import { stepsBefore } from "../../src/storage/history.ts";
import { declined, type Result, readLastCheckpoint } from "../../src/storage/result.ts";
import { simulateJob } from "./job.ts";
import type { SimulatedSession } from "./session.ts";

/** An interactive session on a vendor's own service, with no other extension and no failure. */
const UNDISTURBED = {
	compactionModel: declined('"compactionModel" is not set', "never"),
	hiddenIds: new Set<string>(),
	holdsHiddenText: () => false,
	hasSeenTurn: true,
	seesFinalForm: true,
	canCompactEarly: true,
	isVendor: true,
	missesCache: false,
	blocksImages: false,
	leftToOthers: undefined,
	whyNotBesideTurns: undefined,
	addedByRun: undefined,
	isBetweenRuns: false,
	editorsDigest: undefined,
	instructionsDigest: undefined,
} satisfies Partial<Snapshot>;

/** Plays the orchestrator's part, method for method, with the real `decide`, `whyDue` and `buildEntry`. */
export class SimulatedExtension {
	readonly #session: SimulatedSession;
	readonly #limits: Limits;
	readonly #constants: Pick<Snapshot, "route" | "settings" | "native" | "identity">;
	#slot: SlotState = { type: "empty" };
	/** What the running job is going to yield, and when. */
	#outcome: { result: Result; at: number } | undefined;
	#turns: Turn[] = [];
	#saved: Snapshot["saved"];
	#replayed: Snapshot["replayed"];
	#lastCheckpoint: Snapshot["lastCheckpoint"];
	#lastAttemptId: string | undefined;

	constructor(session: SimulatedSession, chosen: Partial<Settings> = {}) {
		const { model, threshold, keepRecentTokens } = session;
		const { provider, api, id: modelId, contextWindow } = model;
		const route = { provider, api, modelId, subscription: provider === "openai-codex" };
		const settings = { ...DEFAULT_SETTINGS, ...chosen };
		const native: Choice = new Registry().forCompacting(route, settings.protocol);
		const compactAt = compactAtTokens(settings.compactAt, contextWindow);
		const compactWhenIdle = compactAtTokens(settings.compactWhenIdle, contextWindow);
		this.#session = session;
		this.#constants = { route, settings, native, identity: createIdentity(route, {}) };
		this.#limits = { autoCompacts: true, threshold, keepRecentTokens, compactAt, compactWhenIdle };
	}

	beforePrompt(): void {
		this.#consider({ type: "review" });
	}

	/** `branch` is as it was when the request was sent. */
	afterReply(reply: AssistantMessage, branch: Branch): void {
		const request = { model: this.#session.model, branch, sentAt: reply.timestamp, blockedImages: false };
		this.#turns.push({
			...request,
			payload: {},
			replayed: this.#replayed,
			lacksKeptTail: false,
			flaw: undefined,
			reply,
		});
		this.#consider({ type: "reply", mayBeLast: false });
	}

	/** The time for which `afterRun` sets its timer. */
	idleTimerAt(): number | undefined {
		if (this.#session.contextTokens < (this.#limits.compactWhenIdle ?? Infinity)) return undefined;
		const snapshot = this.#snapshot();
		const delay = getCacheWarmingDelayMs(knownCacheLifetime(snapshot) ?? 0);
		return delay && lastRequestTime(snapshot) + delay;
	}

	/** Returns whether Pi should stop keeping the cache warm. */
	whenIdle(): boolean {
		if (this.#limits.compactWhenIdle !== undefined) this.#settle({ type: "idle" });
		const slot = this.#currentSlot();
		return slot.type !== "empty" && slot.job.coverage.idleAt !== undefined;
	}

	whyDue(): DueReason | undefined {
		const slot = this.#currentSlot();
		return slot.type === "ready" ? whyDue(this.#snapshot(), slot) : undefined;
	}

	/** Returns whether we made the compaction. The user waits for as long as that takes. */
	whenAsked(reason: Asked["reason"], firstKeptEntryId: string): boolean {
		const session = this.#session;
		const dueReason = reason === "threshold" ? this.whyDue() : undefined;
		const asked: Asked = {
			type: "asked",
			reason,
			isEarly: dueReason !== undefined,
			branchEntries: session.branch.entries,
			// The policy reads nothing else of it.
			preparation: { firstKeptEntryId } as Asked["preparation"],
			willRetry: reason === "overflow",
			signal: new AbortController().signal,
		};
		for (;;) {
			const decision = this.#settle(asked);
			switch (decision.type) {
				case "apply":
					this.#apply(decision.result, dueReason ?? reason);
					return true;
				case "leave":
					return false;
				case "start":
				case "wait":
					if (!this.#outcome) throw new Error("the simulation waits for no job");
					session.now = this.#outcome.at;
					break;
				case "give-up":
				case "cancel":
					throw new Error(`the simulation does not expect "${decision.type}": ${decision.reason}`);
				default:
					decision satisfies never;
			}
		}
	}

	/** Snapshots are most of the simulation's work, so none is taken before anything could start. */
	#consider(trigger: Trigger): void {
		const { threshold, compactAt = Infinity, keepRecentTokens } = this.#limits;
		const earliest = Math.min(threshold - maxHeadStart(threshold), compactAt - 2 * keepRecentTokens);
		if (this.#session.contextTokens >= earliest || this.#slot.type !== "empty" || this.#saved) this.#settle(trigger);
	}

	#settle(trigger: Trigger): Exclude<Decision, { type: "drop" | "adopt" }> {
		this.#currentSlot();
		const snapshot = this.#snapshot();
		for (;;) {
			const decision = decide(snapshot, this.#slot, trigger);
			if (decision.type === "drop") this.#empty();
			else if (decision.type === "adopt") {
				this.#slot = { type: "ready", job: decision.job, result: decision.saved.result, savedId: decision.saved.id };
			} else {
				if (decision.type !== "start") return decision;
				const { job, result } = simulateJob(this.#session, snapshot, decision.plan, trigger.type === "idle");
				this.#slot = { type: "running", job };
				this.#outcome = { result, at: this.#session.now + result.elapsedMs };
				return decision;
			}
		}
	}

	/** A job ends when it is first looked at after its time. */
	#currentSlot(): SlotState {
		if (this.#slot.type === "running" && this.#outcome && this.#outcome.at <= this.#session.now) {
			const [{ job }, { result }] = [this.#slot, this.#outcome];
			this.#saved = job.isAwaited ? undefined : { id: job.coverage.leafId, result, payload: job.payload };
			this.#slot = { type: "ready", job, result, savedId: this.#saved?.id };
			this.#outcome = undefined;
		}
		return this.#slot;
	}

	#empty(): void {
		this.#slot = { type: "empty" };
		this.#outcome = undefined;
	}

	#snapshot(): Snapshot {
		const { branch, model, now, lastRequestAt } = this.#session;
		return {
			...readSituation(branch, model, this.#limits),
			...UNDISTURBED,
			...this.#constants,
			now,
			lastRequestAt,
			turns: this.#turns,
			saved: this.#saved,
			replayed: this.#replayed,
			lastCheckpoint: this.#lastCheckpoint,
			lastAttemptId: this.#lastAttemptId,
		};
	}

	#apply(result: Result, reason: string): void {
		const session = this.#session;
		const history = stepsBefore(session.manager.getBranch(), result.coverage.firstKeptEntryId);
		// Claude's kept messages hold thinking, which is bound to what precedes it.
		const recordPlace: RecordPlace = session.model.api === "anthropic-messages" ? "before-prompt" : "before-kept";
		const circumstances = { history, reason, recordPlace, offersRecall: true, keepsSummary: false, waitedMs: 0 };
		const entry = buildEntry(result, this.#snapshot(), circumstances);
		session.saveCompaction(entry, entry.details.tokensAfter);

		const { branch, manager } = session;
		const [{ native }, { checkpoint }] = [this.#constants, entry.details];
		this.#replayed = undefined;
		if (checkpoint && branch.compaction && native.type === "adapter") {
			const how = { adapter: native.adapter, entry: branch.compaction, wireModel: undefined, besideSummary: false };
			this.#replayed = { type: "checkpoint", checkpoint: { ...checkpoint, covers: "prefix" }, ...how };
		}
		this.#lastCheckpoint = readLastCheckpoint(manager, branch);
		this.#lastAttemptId = branch.compaction?.id;
		this.#saved = undefined;
		this.#turns = [];
		this.#empty();
	}
}
