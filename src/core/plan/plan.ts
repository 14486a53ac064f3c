import type { SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { Adapter } from "../../contract.ts";
import type { Identity } from "../../identity/identity.ts";
import { isSameModel, modelName, routeOf } from "../../identity/route.ts";
import { findOverride } from "../../settings/pi-compactor.ts";
import { isFinishedReply } from "../../storage/branch.ts";
import { appendRecord, recordsOf } from "../../storage/records.ts";
import type { Choice, Declined } from "../registry.ts";
import type { Session } from "../session.ts";
import { fitsOneRequest } from "../summary/transcript.ts";
import { maxLead } from "../turns/forecast.ts";
import type { Turn } from "../turns/turns.ts";
import { type Cut, listCuts, nearest, tokensOf } from "./cut.ts";
import { whyResting } from "./route-health.ts";
import { isUnchangedSince, roomForCheckpoint, type Situation, tailFrom } from "./situation.ts";
import { holdsWithdrawn } from "./withdrawn.ts";

/** What one compaction will cover, and which forms it will make. */
export interface Plan extends Situation {
	cut: Cut;
	firstKeptEntryId: string;
	/** The size of what is compacted, the previous checkpoint or summary included. */
	coveredTokens: number;
	instructions: string | undefined;
	/** Set when the provider is sent the request that ends at the cut. */
	adapter?: Adapter;
	/** That request as the model got it. Without one it is rebuilt from the branch. */
	turn?: Turn | undefined;
	/** Who the route was when a plan was made ahead of time. */
	identity?: Identity | undefined;
	/** How large the checkpoint and the user text within it may be, or why none is asked for. */
	checkpoint: { maxTokens: number; retainedTokens: number } | Declined;
}

export interface Wish {
	/** The verbatim tail to aim for. */
	tailTokens: number;
	/** How much the tail will grow before the result is used. */
	growthToCome: number;
	instructions?: string | undefined;
}

/** Until a model has made one, its checkpoint is taken to be a fifth of its input, up to this. */
const FIRST_CHECKPOINT_GUESS = 14_000;
const SUMMARY_GUESS = 4000;

/** The adapter that would make a checkpoint on this model now, or why none would. */
export async function chooseAdapter(session: Session, { model }: Pick<Situation, "model">): Promise<Choice> {
	const { enabled, protocol } = session.settings;
	if (!enabled || protocol === "none") return {};
	const choice = await session.registry.choose(routeOf(session.ctx.modelRegistry, model), protocol);
	if (!("adapter" in choice)) return choice;
	const override = findOverride(session.pi, session.ctx);
	if (override)
		return { reason: `${override} names a compaction model, so compaction is left to it`, isOverride: true };
	const resting = whyResting(modelName(model));
	return resting ? { reason: resting } : choice;
}

/** Plans to compact the request whose reply is nearest the wished-for cut. That reply is the first kept entry. */
export async function planNative(session: Session, situation: Situation, wish: Wish): Promise<Plan | Declined> {
	const choice = await chooseAdapter(session, situation);
	if (!("adapter" in choice)) return choice;
	const { model, steps, compacted, threshold, promptTokens } = situation;

	const previousTokens = compacted?.checkpoint?.tokens ?? (compacted?.entry.summary.length ?? 0) / 4;
	const conversationTokens = tokensOf(steps);
	const maxTail = Math.min(wish.tailTokens + maxLead(threshold), largestTail(situation));
	const cuts = listCuts(steps).flatMap((cut) => {
		const step = steps[cut.index];
		if (!step || cut.index === 0 || cut.tailTokens > maxTail || !isFinishedReply(step.message)) return [];
		if (step.kept && compacted?.checkpoint?.covers === "whole") return [];
		return [{ ...cut, firstKeptEntryId: step.id, turn: findTurn(session, situation, cut.index) }];
	});
	const seen = cuts.filter((cut) => cut.turn);
	const cut = nearest(seen.length > 0 ? seen : cuts, wish.tailTokens);
	if (!cut) return { reason: "no earlier request ends where the conversation has to be cut" };
	if (!cut.turn && (session.hidesText || recordsOf(session.ctx.sessionManager.getEntries(), "hidden").length > 0)) {
		return { reason: "another extension hides part of this conversation, and no request has shown which part yet" };
	}

	const { firstKeptEntryId, turn } = cut;
	const coveredTokens =
		turn && turn.tokens > 0
			? turn.tokens - turn.reply.usage.output - promptTokens
			: previousTokens + conversationTokens - cut.tailTokens;
	if (promptTokens + coveredTokens > model.contextWindow) return { reason: "the history is larger than the window" };

	const checkpoint = sizeCheckpoint(session, situation, coveredTokens, cut.tailTokens + wish.growthToCome);
	const { instructions } = wish;
	return { ...situation, ...choice, cut, firstKeptEntryId, turn, coveredTokens, instructions, checkpoint };
}

function sizeCheckpoint(
	session: Session,
	situation: Situation,
	coveredTokens: number,
	tailTokens: number,
): Plan["checkpoint"] {
	const { model } = situation;
	const expected = session.checkpointSizes.get(modelName(model)) ?? Math.min(FIRST_CHECKPOINT_GUESS, coveredTokens / 5);
	const room = roomForCheckpoint(situation, Math.max(tailTokens, situation.keepRecentTokens));
	if (room < expected) return { reason: "the window is too small for a checkpoint beside the kept messages" };
	const maxTokens = Math.min(room, coveredTokens);
	// Half of what is spare, so that compacting still frees room in a conversation that is mostly user text.
	const spare = Math.max(0, maxTokens - expected) / 2;
	return {
		maxTokens,
		retainedTokens: Math.min(session.settings.replacementTokenBudget, model.contextWindow / 8, spare),
	};
}

/** The remembered request that the reply at `index` answered, if it still stands for everything before that reply. */
function findTurn(session: Session, { model, branch, steps }: Situation, index: number): Turn | undefined {
	const step = steps[index];
	const turn = session.turns.recent.find(({ reply }) => reply === step?.message);
	if (!step || !turn?.leafId || !isSameModel(turn.model, model) || holdsWithdrawn(session, turn)) return undefined;
	const sinceRequest = tailFrom(branch, steps, turn.leafId)?.filter(({ id }) => id !== turn.leafId);
	return sinceRequest?.[0] === step && isUnchangedSince(branch, turn.leafId, step.id) ? turn : undefined;
}

/** The largest tail that fits the window beside the prompt and a summary. */
function largestTail({ model, promptTokens }: Situation): number {
	const window = model.contextWindow || Number.POSITIVE_INFINITY;
	return window - promptTokens - Math.min(SUMMARY_GUESS, window / 8);
}

/**
 * Plans a summary alone, at Pi's cut or as much later as it takes for the tail to be accepted. Unless `always`, there
 * is a plan only where Pi's own compaction would leave the conversation stuck.
 */
export function planSummary(
	session: Session,
	situation: Situation,
	{ preparation, reason, customInstructions: instructions }: SessionBeforeCompactEvent,
	checkpoint: Declined,
	always: boolean,
): Plan | undefined {
	const { model, branch, steps, promptTokens } = situation;
	const piIndex = steps.length - (tailFrom(branch, steps, preparation.firstKeptEntryId)?.length ?? 0);
	const cuts = listCuts(steps);
	// An overflow of a history that seems to fit shows by how much, at least, the estimate falls short.
	const accuracy = reason === "overflow" ? Math.min(1, (promptTokens + tokensOf(steps)) / model.contextWindow) : 1;
	const maxTail = Math.max(0, largestTail(situation) * accuracy);
	const cut = cuts.find(({ index, tailTokens }) => index >= piIndex && tailTokens <= maxTail);
	if (!cut) return undefined;

	const covered = steps.slice(0, cut.index);
	const messages = covered.map((step) => step.message);
	const piCopes =
		cut.index === piIndex && fitsOneRequest(model, { messages, previousSummary: preparation.previousSummary });
	if (piCopes && !always) return undefined;

	if (cut.index === steps.length) appendRecord(session.pi, "cut", {});
	const firstKeptEntryId =
		steps[cut.index]?.id ?? session.ctx.sessionManager.getLeafId() ?? preparation.firstKeptEntryId;
	return { ...situation, cut, firstKeptEntryId, coveredTokens: tokensOf(covered), instructions, checkpoint };
}
