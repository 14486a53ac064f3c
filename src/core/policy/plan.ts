import type { Adapter } from "../../contract.ts";
import { isSameModel, type PiModel } from "../../identity/route.ts";
import { type Appender, appenderFor } from "../../protocols/formats.ts";
import {
	isConversation,
	isFinishedReply,
	isUnchangedSince,
	type Step,
	stepsFrom,
	stepsOf,
} from "../../storage/branch.ts";
import { type Declined, declined } from "../../storage/result.ts";
import { estimateSteps, estimateText, inputTokens } from "../../tokens.ts";
import { fitWriter } from "./compaction-model.ts";
import { type Cut, listCuts, nearest } from "./cut.ts";
import { isCacheWarm, isTranscriptCheaper, priceFactor } from "./prices.ts";
import { GUESSED_TOKENS, largestTail, roomForCheckpoint, tailBounds } from "./sizes.ts";
import type { Snapshot, Turn, Writer } from "./snapshot.ts";

/** A checkpoint to ask for. */
export interface CheckpointOrder {
	type: "wanted";
	adapter: Adapter;
	maxTokens: number;
	/** The most user text that may be kept beside it. */
	retainedTokens: number;
	priceFactor: number;
}

/** Which forms to make, and how. */
export interface Order {
	model: PiModel;
	writer: Writer;
	instructions: string | undefined;
	density: number;
	/** The size of the request that is compacted. */
	requestTokens: number;
	native: CheckpointOrder | Declined;
	/** Set if the summary is asked for at the end of that request, and not made from a transcript. */
	appender: Appender | undefined;
}

export interface Plan extends Order {
	/** `undefined` if nothing is kept. */
	firstKeptEntryId: string | undefined;
	tailTokens: number;
	/** The request that ends at the cut, as the model got it. Without one, it is rebuilt if a checkpoint needs it. */
	turn: Turn | undefined;
}

export interface Wish {
	/** The verbatim tail to aim for. */
	tailTokens: number;
	/** How much the tail will grow before the result is used. */
	growthToCome: number;
	instructions?: string | undefined;
	/** Where to cut if no request ends near the tail. Without it, there is then no plan. */
	otherwise?: Cut | undefined;
}

interface RequestCut extends Cut {
	turn: Turn | undefined;
}

/** Plans to compact the request whose reply is nearest the wished-for cut. That reply is the first kept entry. */
export function planCompaction(snapshot: Snapshot, wish: Wish): Plan | undefined {
	const { model, steps, density, promptTokens } = snapshot;
	const request = findRequestCut(snapshot, wish.tailTokens);
	const whyNoRequest = whyNotSent(snapshot, request);
	const turn = whyNoRequest ? undefined : request?.turn;
	const native = orderCheckpoint(snapshot, whyNoRequest ?? request, wish.growthToCome);
	const cut = turn || native.type === "wanted" ? request : (wish.otherwise ?? request);
	if (!cut) return undefined;

	const coveredTokens = measureCovered(snapshot, { ...cut, turn });
	const requestTokens = promptTokens + coveredTokens;
	return {
		model,
		writer: fitWriter(snapshot.writer, requestTokens),
		instructions: wish.instructions,
		density,
		requestTokens,
		native,
		appender: chooseAppender(snapshot, { ...cut, turn }, native),
		firstKeptEntryId: steps[cut.index]?.id,
		tailTokens: cut.tailTokens,
		turn,
	};
}

/** Pi's cut, or as much later as it takes for the tail to be accepted. */
export function fittingCut(snapshot: Snapshot, piFirstKeptId: string, hasOverflowed: boolean): Cut | undefined {
	const { model, branch, steps, promptTokens, density } = snapshot;
	const piIndex = steps.length - (stepsFrom(branch, piFirstKeptId)?.length ?? 0);
	// An overflow of a history that seems to fit shows by how much, at least, our sizes fall short.
	const seemingShare = (promptTokens + estimateSteps(steps) * density) / (model.contextWindow || 1);
	const most = Math.max(
		0,
		largestTail(snapshot, model.contextWindow) * (hasOverflowed ? Math.min(1, seemingShare) : 1),
	);
	return listCuts(steps).find(({ index, tailTokens }) => index >= piIndex && tailTokens <= most);
}

/** Whether another extension hides anything that a compaction up to this entry would cover. */
export function coversHidden(
	{ branch, hiddenIds }: Snapshot,
	firstKeptEntryId: string | undefined,
	{ butPrompt = false } = {},
): boolean {
	if (hiddenIds.size === 0) return false;
	const tail = new Set(firstKeptEntryId ? stepsFrom(branch, firstKeptEntryId) : []);
	const counts = (step: Step): boolean =>
		isConversation(step) ? !tail.has(step) : step.message.role === "system" && !butPrompt;
	return stepsOf(branch).some((step) => hiddenIds.has(step.id) && counts(step));
}

/** Whether another extension changes the system prompt on its way out, as many do. */
export function isPromptEdited({ branch, hiddenIds }: Pick<Snapshot, "branch" | "hiddenIds">): boolean {
	return stepsOf(branch).some(({ id, message }) => message.role === "system" && hiddenIds.has(id));
}

function findRequestCut(snapshot: Snapshot, tailTokens: number): RequestCut | undefined {
	const { steps, compacted, carried } = snapshot;
	const { least, most } = tailBounds(snapshot, tailTokens);
	const cuts = listCuts(steps).flatMap((cut) => {
		const step = steps[cut.index];
		if (!step || cut.index === 0 || !isFinishedReply(step.message)) return [];
		if (cut.tailTokens < least || cut.tailTokens > most) return [];
		if (step.kept && carried && compacted?.checkpoint?.covers === "whole") return [];
		return [{ ...cut, turn: findTurn(snapshot, cut.index) }];
	});
	const seen = cuts.filter((cut) => cut.turn);
	return nearest(seen.length > 0 ? seen : cuts, tailTokens);
}

/** The remembered request that the reply at `index` answered, if it is still what would be sent up to that reply. */
function findTurn(snapshot: Snapshot, index: number): Turn | undefined {
	const { model, branch, steps, turns, carried, blocksImages } = snapshot;
	const step = steps[index];
	const turn = turns.find(({ reply }) => reply === step?.message);
	if (!step || !turn?.leafId || turn.flaw || !isSameModel(turn.model, model)) return undefined;
	if (turn.carried?.besideSummary !== carried?.besideSummary || (blocksImages && !turn.blockedImages)) return undefined;
	const followsRequest = stepsFrom(branch, turn.leafId)?.find(({ id }) => id !== turn.leafId) === step;
	const isCurrent = followsRequest && isUnchangedSince(branch, turn.leafId, step.id);
	return isCurrent && !snapshot.holdsHiddenText(turn.payload) ? turn : undefined;
}

/** Why the request that ends at this cut cannot go to the provider, if it cannot. */
function whyNotSent(snapshot: Snapshot, cut: RequestCut | undefined): string | undefined {
	const { model, steps, promptTokens } = snapshot;
	if (!cut) return "no earlier request ends where the conversation has to be cut";
	if (!snapshot.seesFinalForm) return "this Pi does not show what other extensions do to a request";
	if (!snapshot.hasSeenTurn && coversHidden(snapshot, steps[cut.index]?.id)) {
		return "another extension hides part of this conversation, and no request has shown how yet";
	}
	return promptTokens + measureCovered(snapshot, cut) > model.contextWindow
		? "the history is larger than the window"
		: undefined;
}

function measureCovered(
	{ steps, compacted, carried, promptTokens, density }: Snapshot,
	{ index, turn }: RequestCut,
): number {
	const counted = turn ? inputTokens(turn.reply.usage) : 0;
	if (counted > 0) return counted - promptTokens;
	const previous = (carried && compacted?.checkpoint?.tokens) ?? estimateText(compacted?.entry.summary ?? "") * density;
	return previous + estimateSteps(steps.slice(0, index)) * density;
}

function orderCheckpoint(
	snapshot: Snapshot,
	cut: RequestCut | string | undefined,
	growthToCome: number,
): Order["native"] {
	const { native, model, settings, keepRecentTokens, lastCheckpointTokens } = snapshot;
	if (native.type === "declined") return native;
	if (typeof cut !== "object") return declined(cut);

	const coveredTokens = measureCovered(snapshot, cut);
	const expected = lastCheckpointTokens ?? Math.min(GUESSED_TOKENS.checkpoint, coveredTokens / 5);
	const room = roomForCheckpoint(snapshot, Math.max(cut.tailTokens + growthToCome, keepRecentTokens));
	if (room < expected) return declined("the window is too small for a checkpoint beside the kept messages");
	const maxTokens = Math.min(room, coveredTokens);
	// Half of what is spare, so that compacting still frees room in a conversation that is mostly user text.
	const spare = Math.max(0, maxTokens - expected) / 2;
	const retainedTokens = Math.min(settings.replacementTokenBudget, model.contextWindow / 8, spare);
	return {
		type: "wanted",
		adapter: native.adapter,
		maxTokens,
		retainedTokens,
		priceFactor: priceFactor(snapshot, cut.turn),
	};
}

function chooseAppender(snapshot: Snapshot, cut: RequestCut, native: Order["native"]): Appender | undefined {
	const { model, compacted, carried } = snapshot;
	const appender = appenderFor(model, snapshot.native.type === "adapter" ? snapshot.native.adapter : carried?.adapter);
	if (!appender || !(cut.turn || native.type === "wanted")) return undefined;
	// Behind another extension's placeholder, the checkpoint is the only short form of the earlier history.
	if (carried && compacted?.summary === undefined) return appender;
	if (!cut.turn || !isCacheWarm(snapshot, appender)) return undefined;
	// The summary that stands in for a checkpoint is always made from all that the checkpoint was.
	const mayUseTranscript =
		native.type === "declined" && !coversHidden(snapshot, snapshot.steps[cut.index]?.id, { butPrompt: true });
	return mayUseTranscript && isTranscriptCheaper(snapshot, cut.index, measureCovered(snapshot, cut))
		? undefined
		: appender;
}
