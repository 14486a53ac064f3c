import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { type AssistantMessage, getCacheWarmingDelayMs } from "@earendil-works/pi-ai";
import type { SessionBeforeCompactEvent, SessionBeforeCompactResult } from "@earendil-works/pi-coding-agent";
import { describe, kindOf } from "../failure.ts";
import { isSameModel, type PiModel } from "../identity/route.ts";
import { keepsSummary } from "../protocols/providers.ts";
import { makesCompactions } from "../settings/settings.ts";
import { isFinishedReply } from "../storage/branch.ts";
import { declined, hasUnusedResult } from "../storage/result.ts";
import { confirm, fallBack, noteRivals, warnNoCheckpoint } from "./aftermath.ts";
import { composeEntry } from "./compose-entry.ts";
import { logDecision } from "./log-decision.ts";
import { lookUpRoute, type RouteFacts } from "./look-up-route.ts";
import { knownCacheLifetime, lastRequestTime } from "./policy/cache.ts";
import { type Decision, decide, nextCompactionAt } from "./policy/decide.ts";
import { type DueReason, whyDue } from "./policy/due.ts";
import { startingPoint } from "./policy/forecast.ts";
import type { Snapshot, Trigger } from "./policy/snapshot.ts";
import { createServices, type Given, type Services } from "./services.ts";
import { startJob } from "./start-job.ts";
import { currentSituation, snapshotWith } from "./take-snapshot.ts";
import { noteReply, sendTurn } from "./turns.ts";

/**
 * Runs a compaction from start to end. At each trigger it takes a snapshot, asks the pure `decide`, and acts.
 *
 * 1. `afterReply` near the limit, or `whenIdle` during a break: a job starts in the background, and its result is saved.
 * 2. `#whyDue`: once that result is due, Pi is told that it has to compact.
 * 3. `whenAsked`: Pi compacts, and gets the entry at once. If nothing is ready, it is made while the user waits.
 * 4. `afterAsked`: the branch shows whether Pi saved it.
 */
export class Orchestrator {
	readonly services: Services;
	readonly #offersRecall: () => boolean;
	/** Triggers are dealt with one at a time. */
	#queue: Promise<unknown> = Promise.resolve();
	#isAsked = false;
	/** Pi's compactions that have not ended, oldest first. Two calls of `compact()` at one moment both run. */
	readonly #procedures: PromiseWithResolvers<void>[] = [];
	/** The user has just moved to this branch, and may only be looking around. */
	#isNewBranch: boolean;
	/** Cached at the last trigger, since Pi asks synchronously whether a compaction is due. */
	#route: RouteFacts | undefined;
	#idleTimer: NodeJS.Timeout | undefined;

	constructor(given: Given, offersRecall: () => boolean, isNewBranch: boolean) {
		this.services = createServices(given);
		this.#offersRecall = offersRecall;
		this.#isNewBranch = isNewBranch;
		const { neighbours, threshold, closed } = given.host;
		neighbours.aroundPayloadHooks = (payload) => sendTurn(this.services, payload);
		threshold.whyDue = () => this.#whyDue();
		closed.addEventListener("abort", () => clearTimeout(this.#idleTimer));
	}

	/** Pi is about to check whether it should compact first. */
	async beforePrompt(): Promise<void> {
		if (this.services.host.ctx.isIdle()) await this.#inBackground((model) => this.#consider(model, { type: "review" }));
	}

	beforeTurn(): void {
		clearTimeout(this.#idleTimer);
		this.services.host.isBetweenRuns = false;
		this.services.host.journal.flush();
		this.services.observer.beginTurn();
	}

	async afterReply(reply: AssistantMessage): Promise<void> {
		await noteReply(this.services, reply);
		if (!isFinishedReply(reply)) return;
		const { host, connector } = this.services;
		// Without a UI, the process ends after a final answer.
		const endsProcess = reply.stopReason !== "toolUse" && (host.ctx.mode === "print" || host.ctx.mode === "json");
		const mayBeLast = this.#isNewBranch || endsProcess;
		this.#isNewBranch = false;
		connector.recordCancelled();
		this.#inBackground(async (model) => {
			// Pi saves the reply once the handler that called this has returned.
			await setImmediate();
			await this.#consider(model, { type: "reply", mayBeLast });
		});
	}

	/** A break may have begun, so this sets a timer for just before the cache expires, when Pi would refresh it. */
	afterRun(): void {
		this.services.host.isBetweenRuns = true;
		this.#inBackground(async (model) => {
			const { contextTokens, compactWhenIdle = Infinity } = currentSituation(this.services.host, model);
			if (contextTokens < compactWhenIdle) return;
			const snapshot = snapshotWith(this.services, await lookUpRoute(this.services, model, { asLastSeen: true }));
			const delay = getCacheWarmingDelayMs(knownCacheLifetime(snapshot) ?? 0);
			clearTimeout(this.#idleTimer);
			if (delay === undefined) return;
			this.#idleTimer = setTimeout(() => this.whenIdle(), lastRequestTime(snapshot) + delay - Date.now()).unref();
		});
	}

	/** The cache is about to expire. Returns true if a compaction is running or ready, so that Pi need not refresh it. */
	async whenIdle(): Promise<boolean> {
		const { host, slot } = this.services;
		await this.#inBackground(async (model) => {
			const isWanted = host.ctx.isIdle() && host.settings.compactWhenIdle !== false;
			if (isWanted) await this.#settle(model, { type: "idle" });
		});
		const { state } = slot;
		const isMade = (state.type === "running" || state.type === "ready") && state.job.coverage.idleAt !== undefined;
		return isMade && !host.isClosed && host.ctx.isIdle();
	}

	/** The session was opened, or its model, branch or settings changed. */
	async afterMove(changed: "model" | "branch" | "other"): Promise<void> {
		const { slot, observer, replayer } = this.services;
		this.#route = undefined;
		if (changed !== "other") clearTimeout(this.#idleTimer);
		if (changed === "branch") observer.leaveBranch();
		this.#isNewBranch ||= changed === "branch";
		await replayer.announce({ warnsOfSuspension: changed === "model" });
		if (this.#isAsked) return;
		await this.#inBackground(async (model) => {
			if (changed !== "other" && slot.state.type === "running") slot.drop(`the ${changed} changed`);
			await this.#consider(model, { type: "review" });
		});
	}

	/**
	 * Answers `session_before_compact`. It never throws, because Pi would then summarise by itself, even a placeholder.
	 */
	async whenAsked(event: SessionBeforeCompactEvent): Promise<SessionBeforeCompactResult | undefined> {
		const { host, slot, replayer } = this.services;
		const askedAt = Date.now();
		const earlier = this.#procedures.at(-1);
		this.#procedures.push(Promise.withResolvers());
		if (earlier) await Promise.race([earlier.promise, once(event.signal, "abort")]);
		this.#isAsked = true;
		try {
			await this.#queue;
			// Pi reads this if it summarises after all, and so do other extensions.
			event.preparation.previousSummary = (await replayer.previousSummary()) ?? event.preparation.previousSummary;
			if (slot.state.type === "empty") host.notices.keepWarnings();
			return await this.#answer(event, askedAt);
		} catch (error) {
			const isCancelled = event.signal.aborted || host.isClosed;
			slot.drop(isCancelled ? "the user cancelled" : "its summary failed");
			return isCancelled ? { cancel: true } : fallBack(host, event, describe(error));
		} finally {
			this.#isAsked = false;
		}
	}

	/** Called once Pi's compaction has ended, whether or not it saved an entry. */
	async afterAsked({ wasSaved, isManual }: { wasSaved: boolean; isManual?: boolean }): Promise<void> {
		const { host, slot } = this.services;
		this.#procedures.shift()?.resolve();
		if (host.isClosed) return;
		this.#route = undefined;
		noteRivals(this.services);
		if (wasSaved) await confirm(this.services);
		// A result made for `/compact` is not reused, since it may follow instructions meant for that compaction alone.
		else if (slot.state.type === "offered" && isManual) slot.drop("Pi did not save it");
		else slot.takeBack();
		slot.noteAttempt();
		host.log("compaction", () => ({ wasSaved }));
		this.#inBackground((model) => this.#consider(model, { type: "review" }));
	}

	/** Pi's context throws once the session is gone, so all outstanding costs are written now. */
	close(): void {
		const { slot, connector, host } = this.services;
		slot.drop("the session ended");
		connector.recordCancelled();
		host.notices.setStatus("history", undefined);
		host.notices.showSize(undefined);
	}

	#whyDue(): DueReason | undefined {
		const { host, slot } = this.services;
		try {
			// Pi checks its threshold only during a run, so if this session is idle the caller must be another session.
			const model = host.isServed && !host.ctx.isIdle() ? host.ctx.model : undefined;
			if (!model || !this.#route || !isSameModel(model, this.#route.selected)) return undefined;
			const mayBeDue = slot.state.type === "ready" || host.settings.compactAt !== false;
			return mayBeDue ? whyDue(snapshotWith(this.services, this.#route), slot.state) : undefined;
		} catch (error) {
			// An error would end the user's turn.
			return void this.#noteError(error);
		}
	}

	async #answer(event: SessionBeforeCompactEvent, askedAt: number): Promise<SessionBeforeCompactResult | undefined> {
		const { host, slot } = this.services;
		const { preparation, signal } = event;
		const { model } = host.ctx;
		if (!model) throw new Error("no model is selected");
		const dueReason = host.threshold.reasonFor(event);

		for (;;) {
			signal.throwIfAborted();
			const { decision, snapshot } = await this.#settle(model, {
				...event,
				type: "asked",
				isEarly: Boolean(dueReason),
			});
			switch (decision.type) {
				case "apply": {
					const { result, savedId } = decision;
					const { native } = result;
					const entry = await composeEntry(this.services, result, snapshot, {
						offersRecall: this.#offersRecall(),
						keepsSummary: native.type === "checkpoint" && keepsSummary(model, snapshot.isVendor),
						reason: dueReason ?? event.reason,
						waitedMs: Date.now() - askedAt,
						preparedId: savedId,
					});
					slot.offer(entry.details);
					// Later handlers read this, and so does Pi if one of them overrules us. They must not be given a placeholder.
					if (snapshot.compacted?.importedFrom) preparation.previousSummary = entry.summary;
					return { compaction: { ...entry, tokensBefore: preparation.tokensBefore } };
				}
				case "leave":
					if (snapshot.leftToOthers?.isAnnounced) warnNoCheckpoint(host, declined(decision.reason));
					return undefined;
				case "give-up":
					throw new Error(decision.reason);
				case "cancel":
					slot.drop(decision.reason);
					host.notices.alert(`Compaction was cancelled, because ${decision.reason}. Nothing is lost.`);
					return { cancel: true };
				default:
					await slot.join(signal);
			}
		}
	}

	/** A snapshot may have to fetch credentials, so one is taken only if the limit is near or work is under way. */
	async #consider(model: PiModel, trigger: Trigger): Promise<void> {
		const { host, slot } = this.services;
		const situation = currentSituation(host, model);
		const { contextTokens, compactAt, autoCompacts, branch } = situation;
		const isNear = contextTokens >= startingPoint(situation);
		const hasWork = slot.state.type !== "empty" || hasUnusedResult(branch);
		const snapshot = isNear || hasWork ? (await this.#settle(model, trigger)).snapshot : undefined;
		const expected = isNear && snapshot ? nextCompactionAt(snapshot) : compactAt;
		// Once the expected size has been passed, the compaction comes at Pi's threshold at the latest.
		const limit = compactAt === undefined && contextTokens > (expected ?? Infinity) ? situation.threshold : expected;
		const isShown = limit !== undefined && autoCompacts && makesCompactions(host.settings);
		host.notices.showSize(isShown ? { tokens: contextTokens, limit } : undefined);
	}

	/** Decides and acts until there is nothing more to do at once, and returns the last decision. */
	async #settle(model: PiModel, trigger: Trigger): Promise<{ decision: Decision; snapshot: Snapshot }> {
		const { host, slot } = this.services;
		this.#route = await lookUpRoute(this.services, model, { asLastSeen: trigger.type === "reply" });
		host.closed.throwIfAborted();
		const snapshot = snapshotWith(this.services, this.#route);
		for (;;) {
			const decision = decide(snapshot, slot.state, trigger);
			logDecision(host.log, snapshot, trigger, decision);
			if (decision.type === "drop") slot.drop(decision.reason);
			else if (decision.type === "adopt") slot.adopt(decision.job, decision.saved);
			else {
				if (decision.type === "start") startJob(this.services, snapshot, decision.plan, trigger.type === "idle");
				return { decision, snapshot };
			}
		}
	}

	/** Queues work and catches its errors, so that none reaches Pi. `status` shows the last one. */
	#inBackground(work: (model: PiModel) => Promise<unknown>): Promise<unknown> {
		const { host } = this.services;
		this.#queue = this.#queue
			.then(() => host.ctx.model && work(host.ctx.model))
			.catch((error: unknown) => this.#noteError(error));
		return this.#queue;
	}

	#noteError(error: unknown): void {
		const { host } = this.services;
		if (host.isClosed) return;
		host.noteError(describe(error));
		// Only the stack frames are logged, since a message can quote the conversation.
		const frames = error instanceof Error ? error.stack?.match(/(?<=^ +at .*)[\w.-]+:\d+(?=:\d+\)?$)/gm) : undefined;
		host.log("error", () => ({ kind: kindOf(error), frames }));
	}
}
