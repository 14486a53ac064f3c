import { isSameModel } from "../../identity/route.ts";
import { isFinishedReply, isUnchangedSince, type Step, stepsFrom } from "../../storage/branch.ts";
import { estimateSteps, estimateText, inputTokens } from "../../tokens.ts";
import { type Cut, listCuts } from "./cut.ts";
import { coversHidden } from "./hidden.ts";
import type { Snapshot, Turn } from "./snapshot.ts";

/** A cut just before a reply, so that everything before it is what one request held. */
export interface RequestCut extends Cut {
	/** That request, as the model got it. Without one, it is rebuilt if a checkpoint needs it. */
	turn?: Turn | undefined;
}

/** Every such cut that leaves a tail of at most `maxTail`, earliest first. */
export function listRequestCuts(snapshot: Snapshot, maxTail: number): RequestCut[] {
	const { steps, replayed } = snapshot;
	return listCuts(steps).flatMap((cut) => {
		const step = steps[cut.index];
		if (!step || cut.index === 0 || !isFinishedReply(step.message) || cut.tailTokens > maxTail) return [];
		return step.kept && replayed?.checkpoint.covers === "whole" ? [] : [{ ...cut, turn: findTurn(snapshot, step) }];
	});
}

/** The remembered request that a reply answered, if it is still what would be sent up to that reply. */
function findTurn(snapshot: Snapshot, step: Step): Turn | undefined {
	const { model, branch, turns, replayed, blocksImages } = snapshot;
	const turn = turns.find(({ reply }) => reply === step.message);
	const leafId = turn?.branch.entries.at(-1)?.id;
	if (!leafId || turn.flaw || !isSameModel(turn.model, model)) return undefined;
	if (turn.replayed?.besideSummary !== replayed?.besideSummary) return undefined;
	if (blocksImages && !turn.blockedImages) return undefined;
	const followsRequest = stepsFrom(branch, leafId)?.find(({ id }) => id !== leafId) === step;
	const isCurrent = followsRequest && isUnchangedSince(branch, leafId, step.id);
	return isCurrent && !snapshot.holdsHiddenText(turn.payload) ? turn : undefined;
}

/** Why the request that ends at this cut cannot go to the provider, with room for an answer, if it cannot. */
export function whyNotSent(snapshot: Snapshot, cut: RequestCut, answerTokens = 0): string | undefined {
	if (!snapshot.seesFinalForm) return "this Pi does not show what other extensions do to a request";
	if (!snapshot.hasSeenTurn && coversHidden(snapshot, cut, { withPrompt: true })) {
		return "another extension hides part of this conversation, and no request has shown how yet";
	}
	const fits = measureRequest(snapshot, cut) + answerTokens <= snapshot.model.contextWindow;
	return fits ? undefined : "the history is larger than the window";
}

export function measureRequest(snapshot: Snapshot, cut: RequestCut): number {
	const { steps, compacted, replayed, promptTokens, density } = snapshot;
	const counted = cut.turn && inputTokens(cut.turn.reply.usage);
	const previous = replayed?.checkpoint.tokens ?? estimateText(compacted?.entry.summary ?? "") * density;
	return counted || promptTokens + previous + estimateSteps(steps.slice(0, cut.index)) * density;
}
