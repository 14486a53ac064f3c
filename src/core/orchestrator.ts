import { setImmediate } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type {
	ExtensionContext,
	SessionBeforeCompactEvent,
	SessionBeforeCompactResult,
	TurnEndEvent,
	TurnEndEventResult,
} from "@earendil-works/pi-coding-agent";
import { describe } from "../failure.ts";
import type { PiModel } from "../identity/route.ts";
import { type Branch, isFinishedReply, stepsFrom } from "../storage/branch.ts";
import { type Coverage, readSavedResults } from "../storage/result.ts";
import { confirm, fallBack, noteRivals, warnNoCheckpoint } from "./aftermath.ts";
import type { Entry } from "./compaction/entry.ts";
import { composeEntry } from "./compose-entry.ts";
import { type Decision, decide } from "./policy/decide.ts";
import { startingPoint } from "./policy/forecast.ts";
import type { Snapshot, Trigger } from "./policy/snapshot.ts";
import { needsSummary } from "./replay/resolve.ts";
import { createServices, type Given, type Services } from "./services.ts";
import { startJob } from "./start-job.ts";
import { currentSituation, takeSnapshot } from "./take-snapshot.ts";
import { noteReply, sendTurn } from "./turns.ts";

/** What a compaction needs to know of the recall tool. */
export interface RecallTool {
	/** Whether the model will have the tool once the branch has a compaction. */
	isOffered(): boolean;
	/** Turns it on or off. `isCompacting` counts an entry at the end of a turn, for which Pi fires no event. */
	sync(ctx: ExtensionContext, options?: { isCompacting?: boolean }): void;
}

type Apply = Extract<Decision, { type: "apply" }>;

/**
 * The story of a compaction. On each occasion it takes a snapshot, asks `decide`, and acts.
 *
 * 1. `afterReply`: near the limit, a job starts in the background. The slot saves its result on the branch.
 * 2. `whenAsked`: Pi reaches its threshold, and gets the entry at once. If nothing fits, it is made now.
 *    With `compactAt`, the end of a turn takes the entry instead.
 * 3. `confirm`: the branch shows whether Pi saved it.
 */
export class Orchestrator {
	readonly services: Services;
	readonly #recall: RecallTool;
	/** Occasions are dealt with one at a time. */
	#queue: Promise<unknown> = Promise.resolve();
	#isAsked = false;
	/** The user has just moved to this branch, and may only be looking around. */
	#isNewBranch: boolean;
	#stopWatchingTurns: (() => void) | undefined;

	constructor(given: Given, recall: RecallTool, isNewBranch: boolean) {
		this.services = createServices(given);
		this.#recall = recall;
		this.#isNewBranch = isNewBranch;
		this.services.slot.onChange = () => this.#watchTurnsWhileReady();
		given.host.neighbours.aroundPayloadHooks = (payload) => sendTurn(this.services, payload);
	}

	beforeTurn(): Promise<void> {
		this.services.observer.beginTurn();
		return this.confirmTurnEnd();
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
			const situation = currentSituation(host, model);
			const isNear = situation.contextTokens >= startingPoint(situation);
			if (isNear || this.#hasWork) await this.#settle(model, { type: "reply", mayBeLast });
		});
	}

	/** The session was opened, or its model, branch or settings changed. */
	async afterMove(changed: "model" | "branch" | "other"): Promise<void> {
		const { slot, observer, replayer } = this.services;
		if (changed === "branch") observer.leaveBranch();
		this.#isNewBranch ||= changed === "branch";
		await replayer.announce({ warnsOfSuspension: changed === "model" });
		if (this.#isAsked) return;
		await this.#inBackground(async (model) => {
			if (changed !== "other" && slot.state.type === "running") slot.drop(`the ${changed} changed`);
			if (this.#hasWork) await this.#settle(model, { type: "moved" });
		});
	}

	/** Answers `session_before_compact`. It never throws, because Pi would take that as leave to summarise a placeholder. */
	async whenAsked(event: SessionBeforeCompactEvent): Promise<SessionBeforeCompactResult | undefined> {
		const { host, slot } = this.services;
		const askedAt = Date.now();
		this.#isAsked = true;
		try {
			await this.#queue;
			await this.confirmTurnEnd();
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

	/** After Pi's own procedure, however that ended. */
	async afterAsked({ wasSaved }: { wasSaved: boolean }): Promise<void> {
		if (this.services.host.isClosed) return;
		noteRivals(this.services);
		if (wasSaved) await confirm(this.services);
		else if (this.services.slot.state.type === "offered") this.services.slot.drop("Pi did not save it");
	}

	/** Settles an entry that was offered at the end of a turn. */
	async confirmTurnEnd(): Promise<void> {
		const { host, slot } = this.services;
		if (slot.state.type !== "offered") return;
		if (host.branch.compaction?.details === slot.state.details) await confirm(this.services);
		else slot.drop("Pi did not save it");
		this.#recall.sync(host.ctx);
	}

	/** Pi's context throws once the session is gone, so everything that is owed to it is written now. */
	close(): void {
		this.services.slot.drop("the session ended");
		this.services.connector.recordCancelled();
		this.services.host.notices.setStatus("history", undefined);
	}

	get #hasWork(): boolean {
		return this.services.slot.state.type !== "empty" || readSavedResults(this.services.host.branch).length > 0;
	}

	async #answer(event: SessionBeforeCompactEvent, askedAt: number): Promise<SessionBeforeCompactResult | undefined> {
		const { host, slot } = this.services;
		const { preparation, reason, signal } = event;
		const { model } = host.ctx;
		if (!model) throw new Error("no model is selected");

		for (;;) {
			signal.throwIfAborted();
			const { decision, snapshot } = await this.#settle(model, { ...event, type: "asked" });
			switch (decision.type) {
				case "apply": {
					const entry = await this.#offer(decision, snapshot, reason, Date.now() - askedAt);
					// Later handlers, and Pi itself if one of them overrules us, read this. They must not meet a placeholder.
					if (snapshot.compacted?.importedFrom) preparation.previousSummary = entry.summary;
					return { compaction: { ...entry, tokensBefore: preparation.tokensBefore } };
				}
				case "leave":
					warnNoCheckpoint(host, decision.why);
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

	/** Decides and acts until there is nothing more to do at once, and returns the last decision. */
	async #settle(model: PiModel, trigger: Trigger): Promise<{ decision: Decision; snapshot: Snapshot }> {
		const { host, slot } = this.services;
		const snapshot = await takeSnapshot(this.services, model, { justAnswered: trigger.type === "reply" });
		host.closed.throwIfAborted();
		for (;;) {
			const decision = decide(snapshot, slot.state, trigger);
			if (decision.type === "drop") slot.drop(decision.reason);
			else if (decision.type === "adopt") slot.adopt(decision.job, decision.saved);
			else {
				if (decision.type === "start") startJob(this.services, snapshot, decision.plan, trigger.type === "asked");
				return { decision, snapshot };
			}
		}
	}

	async #offer({ result, savedId }: Apply, snapshot: Snapshot, reason: string, waitedMs: number): Promise<Entry> {
		const { slot, routes } = this.services;
		const { native } = result;
		const entry = await composeEntry(this.services, result, snapshot, {
			offersRecall: this.#recall.isOffered(),
			keepsSummary: native.type === "checkpoint" && needsSummary(routes, snapshot.model, native.checkpoint.protocol),
			reason,
			waitedMs,
			preparedId: savedId,
		});
		slot.offer(entry.details);
		return entry;
	}

	/** Any handler of `turn_end` makes Pi rebuild the whole branch, so there is one only while it may be needed. */
	#watchTurnsWhileReady(): void {
		const { host, slot } = this.services;
		this.#stopWatchingTurns?.();
		const isNeeded = slot.state.type === "ready" && host.settings.compactAt !== false;
		this.#stopWatchingTurns = isNeeded ? host.pi.on("turn_end", (event) => this.#atTurnEnd(event)) : undefined;
	}

	async #atTurnEnd({ outcome, entries, message }: TurnEndEvent): Promise<TurnEndEventResult | undefined> {
		// After a failed or cut-off turn, an entry would make Pi skip its overflow recovery.
		if (outcome !== "completed" || (message.role === "assistant" && message.stopReason === "length")) return undefined;
		return this.#inBackground(async (model) => {
			const { contextTokens, compactAt = Infinity } = currentSituation(this.services.host, model);
			if (contextTokens < compactAt) return undefined;
			const { decision, snapshot } = await this.#settle(model, { type: "boundary" });
			if (decision.type !== "apply" || spoils(entries, snapshot.branch, decision.result.coverage)) return undefined;
			const entry = await this.#offer(decision, snapshot, "compactAt", 0);
			this.#recall.sync(this.services.host.ctx, { isCompacting: true });
			return { entries: [...entries, { type: "compaction", ...entry }] };
		});
	}

	/** Nothing here may throw into the host. If something is wrong, the compaction that Pi asks for will say what. */
	#inBackground<Result>(work: (model: PiModel) => Promise<Result>): Promise<Result | undefined> {
		const done = this.#queue
			.then(() => {
				const { model } = this.services.host.ctx;
				return model && work(model);
			})
			.catch(() => undefined);
		this.#queue = done;
		return done;
	}
}

/** Whether other extensions are about to compact, or to edit what a result covers. */
function spoils(drafts: TurnEndEvent["entries"], branch: Branch, { firstKeptEntryId }: Coverage): boolean {
	const tail = new Set(stepsFrom(branch, firstKeptEntryId)?.map((step) => step.id));
	return drafts.some(
		(draft) => draft.type === "compaction" || (draft.type === "context_edit" && !tail.has(draft.targetId)),
	);
}
