/** The real `decide` and `buildEntry`, with the orchestrator's part played against a simulated Pi. */
import { buildEntry } from "../src/core/compaction/entry.ts";
import { decide } from "../src/core/policy/decide.ts";
import { readSituation } from "../src/core/policy/situation.ts";
import { limitOf, maxHeadStart } from "../src/core/policy/sizes.ts";
import { Registry } from "../src/core/registry/registry.ts";
import { modelName } from "../src/identity/route.ts";
import { DEFAULT_SETTINGS } from "../src/settings/settings.ts";
import { readBranch } from "../src/storage/branch.ts";
import { estimateMessage } from "../src/tokens.ts";
import { sum } from "./accounts.ts";
import { SIZES } from "./assumptions.ts";
import { textOf } from "./texts.ts";

const EMPTY = { type: "empty" };
/** One account, and no other extension. */
const UNDISTURBED = {
	identity: { provider: "", api: "", digests: {} },
	compactionModel: { type: "declined" },
	hiddenIds: new Set(),
	hasSeenTurn: true,
	seesFinalForm: true,
	holdsHiddenText: () => false,
};

export class SimulatedExtension {
	#slot = EMPTY;
	#turns = [];
	#checkpointInUse;
	#lastCheckpointTokens: number | undefined;

	static async load(pi, setup) {
		const { provider, api, id: modelId } = pi.model;
		const route = { provider, api, modelId, subscription: setup.route === "codex" };
		const settings = { ...DEFAULT_SETTINGS, ...setup.settings };
		const native = new Registry().forCompacting(route, settings.protocol);
		const { threshold, keepRecentTokens } = pi;
		const compactAt = settings.compactAt && settings.compactAt < threshold ? settings.compactAt : undefined;
		const limits = { autoCompacts: true, threshold, keepRecentTokens, compactAt };
		return Object.assign(new SimulatedExtension(), { pi, route, settings, native, limits });
	}

	afterReply(turn) {
		this.#turns.push({ ...turn, branch: { entries: [{ id: turn.leafId }] }, replayed: this.#replayed, payload: {} });
		// Nothing starts before this, and reading the situation is most of the simulation's work.
		const { threshold, keepRecentTokens } = this.limits;
		const earliest = Math.min(threshold - maxHeadStart(threshold), limitOf(this.limits) - 2 * keepRecentTokens);
		if (this.pi.contextTokens >= earliest) this.#act({ type: "reply", mayBeLast: false });
	}

	afterTurn() {
		if (this.limits.compactAt && this.#slot !== EMPTY) this.#act({ type: "boundary" });
	}

	/** Whether we made the compaction that Pi asks for. */
	compact(firstKeptEntryId) {
		const branchEntries = [this.pi.manager.getLeafEntry()];
		return this.#act({ type: "asked", reason: "threshold", branchEntries, preparation: { firstKeptEntryId } });
	}

	get #replayed() {
		if (!this.pi.compactions.at(-1)?.hasCheckpoint) return undefined;
		return { adapter: this.native.adapter, checkpoint: this.#checkpointInUse, besideSummary: false };
	}

	#snapshot() {
		const { pi, route, settings, native, limits } = this;
		return {
			...readSituation(readBranch(pi.manager), pi.model, limits),
			...UNDISTURBED,
			promptTokens: SIZES.systemPrompt,
			route,
			settings,
			native,
			now: pi.provider.now,
			lastRequestAt: pi.provider.lastRequestAt,
			turns: this.#turns,
			replayed: this.#replayed,
			lastCheckpointTokens: this.#lastCheckpointTokens,
		};
	}

	#act(trigger) {
		const { provider } = this.pi;
		if (this.#slot.type === "running" && provider.now >= this.#slot.doneAt) this.#slot.type = "ready";
		const snapshot = this.#snapshot();
		const decision = decide(snapshot, this.#slot, trigger);
		switch (decision.type) {
			case "apply":
				this.#apply(decision.result, snapshot);
				return true;
			case "start":
				this.#slot = this.#start(decision.plan, snapshot, trigger.type === "asked");
				return trigger.type === "asked" && this.#act(trigger);
			case "drop":
				this.#slot = EMPTY;
				return this.#act(trigger);
			case "wait":
				if (trigger.type !== "asked") return false;
				provider.pass(this.#slot.doneAt - provider.now);
				return this.#act(trigger);
			case "leave":
				return false;
			default:
				throw new Error(`the simulation does not expect "${decision.type}": ${decision.reason}`);
		}
	}

	#start(plan, snapshot, isAskedFor) {
		const { provider, manager, model } = this.pi;
		const wanted = plan.native.type === "wanted" ? plan.native : undefined;
		const isOwnSummary = wanted?.adapter.summary.kind === "own";
		if (wanted) provider.resend("native", plan, 0, isOwnSummary ? SIZES.summary : SIZES.checkpoint);
		// Where a checkpoint stands in for the last summary, the instruction brings that summary along.
		const instruction = SIZES.instruction + (snapshot.replayed ? SIZES.summary : 0);
		if (plan.appender && !isOwnSummary) provider.resend("summary", plan, instruction, SIZES.summary);
		else if (!isOwnSummary) {
			const cut = snapshot.steps.findIndex(({ id }) => id === plan.firstKeptEntryId);
			this.pi.summarise(snapshot.steps.slice(0, cut), SIZES.summary);
		}

		const elapsedMs = Math.max(wanted ? provider.times.native() : 0, isOwnSummary ? 0 : provider.times.summary());
		const coverage = {
			model: modelName(model),
			leafId: manager.getLeafId(),
			firstKeptEntryId: plan.firstKeptEntryId,
			tokens: plan.requestTokens - snapshot.promptTokens,
			onCheckpoint: Boolean(snapshot.replayed),
			blockedImages: false,
		};
		const native = wanted ? this.#checkpoint(wanted, plan.firstKeptEntryId) : plan.native;
		const result = { coverage, summary: textOf("Summary", SIZES.summary), native, elapsedMs };
		return { type: "running", job: { coverage, payload: {}, isAskedFor }, result, doneAt: provider.now + elapsedMs };
	}

	/** A Responses checkpoint is saved with as many of the newest prompts as may be kept. */
	#checkpoint({ adapter, retainedTokens }, firstKeptEntryId) {
		const isOwnSummary = adapter.summary.kind === "own";
		let room = isOwnSummary ? 0 : retainedTokens;
		const retained = [];
		for (const { message } of this.#historyBefore(firstKeptEntryId).toReversed()) {
			if (message.role !== "user" || estimateMessage(message) > room) continue;
			room -= estimateMessage(message);
			retained.push(message);
		}
		this.#lastCheckpointTokens = isOwnSummary ? SIZES.summary : SIZES.checkpoint;
		const tokens = this.#lastCheckpointTokens + sum(retained, estimateMessage);
		const checkpoint = { protocol: adapter.id, identity: UNDISTURBED.identity, model: "", tokens, state: retained };
		return { type: "checkpoint", checkpoint };
	}

	#historyBefore(entryId) {
		return this.pi.manager.getBranch(entryId).filter(({ id, type }) => type === "message" && id !== entryId);
	}

	#apply(result, snapshot) {
		const history = this.#historyBefore(result.coverage.firstKeptEntryId);
		const entry = buildEntry(result, snapshot, { history, offersRecall: true, keepsSummary: false, waitedMs: 0 });
		this.pi.save(entry, entry.details.tokensAfter);
		this.#checkpointInUse = entry.details.checkpoint;
		this.#slot = EMPTY;
		this.#turns = [];
	}
}
