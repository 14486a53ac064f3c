import type { Adapter } from "../../contract.ts";
import { isSameModel, type PiModel } from "../../identity/route.ts";
import { type Appender, appenderFor } from "../../protocols/formats.ts";
import { isFinishedReply, isUnchangedSince, type Step, stepsFrom } from "../../storage/branch.ts";
import { type Declined, declined } from "../../storage/result.ts";
import { estimateSteps, estimateText, inputTokens } from "../../tokens.ts";
import { fitCompactionModel } from "./compaction-model.ts";
import { type Cut, listCuts } from "./cut.ts";
import { coversHidden } from "./hidden.ts";
import { isCacheWarm, isTranscriptCheaper, priceFactor } from "./prices.ts";
import { GUESSED_TOKENS, largestTail, roomForCheckpoint, summarySize, tailBounds } from "./sizes.ts";
import type { CompactionModel, Snapshot, Turn } from "./snapshot.ts";

/** A checkpoint to ask for. */
export interface CheckpointPlan {
	type: "wanted";
	adapter: Adapter;
	maxTokens: number;
	/** The most user text that may be kept beside it. */
	retainedTokens: number;
	priceFactor: number;
}

/** Which forms to make, and how. */
export interface Plan extends RequestCut {
	model: PiModel;
	compactionModel: CompactionModel;
	instructions?: string | undefined;
	density: number;
	/** The size of the request that is compacted. */
	requestTokens: number;
	/** The size that the summary is asked to have. */
	summaryTokens: number;
	/** The user is waiting for it. */
	isAwaited: boolean;
	native: CheckpointPlan | Declined;
	/** Set if the summary is asked for at the end of that request, and not made from a transcript. */
	appender: Appender | undefined;
}

interface RequestCut extends Cut {
	/** The request that ends at the cut, as the model got it. Without one, it is rebuilt if a checkpoint needs it. */
	turn?: Turn | undefined;
}

interface Wish {
	/** The verbatim tail to aim for. */
	tailTokens: number;
	/** How much the tail will grow before the result is used. */
	growthToCome?: number;
	instructions?: string | undefined;
	/** Where to cut if no request ends near the tail. Without it, there is then no plan. */
	otherwise?: Cut | undefined;
}

/** Plans to compact the request whose reply is nearest the wished-for cut. That reply is the first kept entry. */
export function planCompaction(snapshot: Snapshot, wish: Wish): Plan | undefined {
	const { model, density } = snapshot;
	const request = findRequestCut(snapshot, wish.tailTokens);
	const obstacle = whyNotSent(snapshot, request);
	const native = planCheckpoint(snapshot, obstacle ?? request, wish);
	const isSent = !obstacle && (request?.turn !== undefined || native.type === "wanted");
	const cut: RequestCut | undefined = isSent
		? request
		: (wish.otherwise ?? (request && { ...request, turn: undefined }));
	if (!cut) return undefined;

	const requestTokens = measureRequest(snapshot, cut);
	const compactionModel = fitCompactionModel(snapshot, requestTokens);
	const appender = isSent ? chooseAppender(snapshot, cut, native) : undefined;
	const isAwaited = wish.otherwise !== undefined;
	const summaryTokens = summarySize(model, requestTokens - snapshot.promptTokens, isAwaited);
	return {
		...cut,
		model,
		compactionModel,
		instructions: wish.instructions,
		density,
		requestTokens,
		summaryTokens,
		isAwaited,
		native,
		appender,
	};
}

/** Pi's cut, or as much later as it takes for the tail to be accepted. */
export function fittingCut(snapshot: Snapshot, piFirstKeptId: string, hasOverflowed: boolean): Cut | undefined {
	const { model, branch, steps, promptTokens, density } = snapshot;
	const piIndex = steps.length - (stepsFrom(branch, piFirstKeptId)?.length ?? 0);
	// An overflow of a history that seems to fit shows by how much, at least, our sizes fall short.
	const seemingShare = (promptTokens + estimateSteps(steps) * density) / (model.contextWindow || 1);
	const most = largestTail(snapshot, model.contextWindow) * (hasOverflowed ? Math.min(1, seemingShare) : 1);
	return listCuts(steps).find(({ index, tailTokens }) => index >= piIndex && tailTokens <= Math.max(0, most));
}

/** The nearest of the cuts whose request is remembered, or else of all. */
function findRequestCut(snapshot: Snapshot, tailTokens: number): RequestCut | undefined {
	const { steps, replayed } = snapshot;
	const { least, most } = tailBounds(snapshot, tailTokens);
	const cuts = listCuts(steps).flatMap((cut) => {
		const step = steps[cut.index];
		if (!step || cut.index === 0 || !isFinishedReply(step.message)) return [];
		if (cut.tailTokens < least || cut.tailTokens > most) return [];
		return step.kept && replayed?.checkpoint.covers === "whole" ? [] : [{ ...cut, turn: findTurn(snapshot, step) }];
	});
	cuts.sort((first, second) => Math.abs(first.tailTokens - tailTokens) - Math.abs(second.tailTokens - tailTokens));
	return cuts.find((cut) => cut.turn) ?? cuts[0];
}

/** The remembered request that a reply answered, if it is still what would be sent up to that reply. */
function findTurn(snapshot: Snapshot, step: Step): Turn | undefined {
	const { model, branch, turns, replayed, blocksImages } = snapshot;
	const turn = turns.find(({ reply }) => reply === step.message);
	const leafId = turn?.branch.entries.at(-1)?.id;
	if (!leafId || turn.flaw || !isSameModel(turn.model, model)) return undefined;
	if (turn.replayed?.besideSummary !== replayed?.besideSummary || (blocksImages && !turn.blockedImages))
		return undefined;
	const followsRequest = stepsFrom(branch, leafId)?.find(({ id }) => id !== leafId) === step;
	const isCurrent = followsRequest && isUnchangedSince(branch, leafId, step.id);
	return isCurrent && !snapshot.holdsHiddenText(turn.payload) ? turn : undefined;
}

/** Why the request that ends at this cut cannot go to the provider, if it cannot. */
function whyNotSent(snapshot: Snapshot, cut: RequestCut | undefined): string | undefined {
	if (!cut) return "no earlier request ends where the conversation has to be cut";
	if (!snapshot.seesFinalForm) return "this Pi does not show what other extensions do to a request";
	if (!snapshot.hasSeenTurn && coversHidden(snapshot, cut, { withPrompt: true })) {
		return "another extension hides part of this conversation, and no request has shown how yet";
	}
	const fits = measureRequest(snapshot, cut) <= snapshot.model.contextWindow;
	return fits ? undefined : "the history is larger than the window";
}

function measureRequest({ steps, compacted, replayed, promptTokens, density }: Snapshot, cut: RequestCut): number {
	const counted = cut.turn && inputTokens(cut.turn.reply.usage);
	const previous = replayed?.checkpoint.tokens ?? estimateText(compacted?.entry.summary ?? "") * density;
	return counted || promptTokens + previous + estimateSteps(steps.slice(0, cut.index)) * density;
}

function planCheckpoint(snapshot: Snapshot, cut: RequestCut | string | undefined, wish: Wish): Plan["native"] {
	const { native, model, settings, keepRecentTokens, lastCheckpointTokens } = snapshot;
	if (native.type === "declined") return native;
	if (typeof cut !== "object") return declined(cut);

	const coveredTokens = measureRequest(snapshot, cut) - snapshot.promptTokens;
	const expected = lastCheckpointTokens ?? Math.min(GUESSED_TOKENS.checkpoint, coveredTokens / 5);
	const room = roomForCheckpoint(snapshot, Math.max(cut.tailTokens + (wish.growthToCome ?? 0), keepRecentTokens));
	if (room < expected) return declined("the window is too small for a checkpoint beside the kept messages");
	const maxTokens = Math.min(room, coveredTokens);
	// Half of what is spare, so that compacting still frees room in a conversation that is mostly user text.
	const spare = Math.max(0, maxTokens - expected) / 2;
	const retainedTokens = Math.min(settings.replacementTokenBudget, model.contextWindow / 8, spare);
	return { ...native, type: "wanted", maxTokens, retainedTokens, priceFactor: priceFactor(snapshot, cut.turn) };
}

function chooseAppender(snapshot: Snapshot, cut: RequestCut, native: Plan["native"]): Appender | undefined {
	const { model, compacted, replayed } = snapshot;
	const appender = appenderFor(model, snapshot.native.type === "adapter" ? snapshot.native.adapter : replayed?.adapter);
	// Behind another extension's placeholder, the checkpoint is the only short form of the earlier history.
	if (replayed && compacted?.summary === undefined) return appender;
	if (!appender || !cut.turn || !isCacheWarm(snapshot, appender)) return undefined;
	// The summary that stands in for a checkpoint is always made from all that the checkpoint was.
	if (native.type === "wanted" || coversHidden(snapshot, cut)) return appender;
	return isTranscriptCheaper(snapshot, cut.index, measureRequest(snapshot, cut)) ? undefined : appender;
}
