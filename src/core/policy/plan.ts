import type { Adapter } from "../../contract.ts";
import type { PiModel } from "../../identity/route.ts";
import { type Appender, appenderFor } from "../../protocols/formats.ts";
import { dropsEarlierReasoning } from "../../protocols/models.ts";
import { type Declined, declined } from "../../storage/result.ts";
import { estimateSteps } from "../../tokens.ts";
import { isWarm, whyUncached } from "./cache.ts";
import { fitCompactionModel } from "./compaction-model.ts";
import type { Cut } from "./cut.ts";
import { coversHidden } from "./hidden.ts";
import { isCheckpointTooCostly, isTranscriptCheaper, priceFactor } from "./prices.ts";
import { listRequestCuts, measureRequest, type RequestCut, whyNotSent } from "./request-cut.ts";
import { GUESSED_TOKENS, roomForCheckpoint, summarySize, type TailBounds } from "./sizes.ts";
import type { CompactionModel, Snapshot } from "./snapshot.ts";

/** A checkpoint to ask for. */
export interface CheckpointPlan {
	type: "wanted";
	adapter: Adapter;
	maxTokens: number;
	/** The most user text that may be kept beside it. */
	retainedTokens: number;
	priceFactor: number;
}

/** What to make from the history before a cut, from which request, and why not otherwise. */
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
	/** Set if the summary is asked for at the end of that request. */
	appender: Appender | undefined;
	/** Otherwise, why it is made from a transcript. */
	whyTranscript?: string | undefined;
}

export interface Goal {
	/** Only `manual`, the user's own `/compact`, gets a checkpoint at any price. */
	purpose: "ahead" | "idle" | "automatic" | "manual";
	/** The tail that a checkpoint should leave now, and its bounds. */
	tail: TailBounds;
	/** How much that tail will grow before the result is used. */
	growthToCome?: number;
	instructions?: string | undefined;
	/** Where Pi would cut, if it is waiting. */
	piCut?: Cut | undefined;
}

/** After a checkpoint proved too large, none is requested until the context is this many times its size then. */
const ABOUT_AS_LARGE = 1.25;
/** More than 1, to allow for the instruction and for a model that thinks first or overshoots. */
const ANSWER_ROOM_PER_SUMMARY_TOKEN = 2;

/**
 * A checkpoint replaces exactly what it was made from, so it needs the request that ends nearest the cut. A summary may
 * cover more than it replaces, so alone it is made from the latest request, which is surely cached and is up to date.
 */
export function planCompaction(snapshot: Snapshot, goal: Goal): Plan | undefined {
	const { model, settings, density, promptTokens, contextTokens } = snapshot;
	const isAwaited = goal.purpose === "automatic" || goal.purpose === "manual";
	const summaryTokens = summarySize(model, contextTokens - promptTokens - goal.tail.wanted * density, isAwaited);
	const cuts = listRequestCuts(snapshot, goal.tail.most);
	const nearest = findNearest(cuts, goal.tail);
	const native = planCheckpoint(snapshot, goal, nearest, summaryTokens);

	const isFit = (cut: RequestCut): boolean =>
		cut.turn !== undefined && !whyNotSent(snapshot, cut, summaryTokens * ANSWER_ROOM_PER_SUMMARY_TOKEN);
	const request = native.type === "wanted" ? nearest : cuts.findLast(isFit);
	const source = chooseSource(snapshot, request, native);
	const needsRequest = native.type === "wanted" || source.appender || snapshot.compactionModel.type === "found";
	const latest = cuts.at(-1);
	const cut =
		(needsRequest ? request : undefined) ?? goal.piCut ?? request ?? (latest && { ...latest, turn: undefined });
	if (!cut) return undefined;

	const requestTokens = measureRequest(snapshot, cut);
	const compactionModel = fitCompactionModel(snapshot, requestTokens);
	const instructions = [settings.instructions.trim(), goal.instructions].filter(Boolean).join("\n\n") || undefined;
	const sizes = { density, requestTokens, summaryTokens };
	return { ...cut, ...source, ...sizes, model, compactionModel, instructions, isAwaited, native };
}

/** The cut whose tail is nearest to the wanted size, preferring those whose request is remembered. */
function findNearest(cuts: RequestCut[], { least, wanted }: TailBounds): RequestCut | undefined {
	const distance = ({ tailTokens }: RequestCut): number => Math.abs(tailTokens - wanted);
	const nearestFirst = cuts.filter(({ tailTokens }) => tailTokens >= least).sort((a, b) => distance(a) - distance(b));
	return nearestFirst.find((cut) => cut.turn) ?? nearestFirst[0];
}

function planCheckpoint(
	snapshot: Snapshot,
	goal: Goal,
	cut: RequestCut | undefined,
	summaryTokens: number,
): Plan["native"] {
	const { native, model, settings, keepRecentTokens, lastCheckpoint } = snapshot;
	if (native.type === "declined") return native;
	// A checkpoint's request ends at the cut, so it would renew only part of the cache, which Pi no longer refreshes.
	if (goal.purpose === "idle") return declined("a compaction over a break makes only the summary", "never");
	if (!cut) return declined("no earlier request ends where the conversation has to be cut");
	const obstacle = whyNotSent(snapshot, cut);
	if (obstacle) return declined(obstacle);

	const isSecondCall = native.adapter.summary.kind !== "own";
	const requestTokens = measureRequest(snapshot, cut);
	const coveredTokens = requestTokens - snapshot.promptTokens;
	const guess = Math.min(GUESSED_TOKENS.checkpoint, coveredTokens / 5);
	const expected = isSecondCall ? (lastCheckpoint?.tokens ?? guess) : summaryTokens;
	const room = roomForCheckpoint(snapshot, Math.max(cut.tailTokens + (goal.growthToCome ?? 0), keepRecentTokens));
	if (room < expected || snapshot.contextTokens <= (lastCheckpoint?.tooLargeAt ?? 0) * ABOUT_AS_LARGE) {
		const limit = snapshot.compactAt === undefined ? "the window" : '"compactAt"';
		return declined(`${limit} is too small for a checkpoint beside the kept messages`);
	}
	const costly =
		goal.purpose !== "manual" && whyCostly(snapshot, cut, isSecondCall ? lastCheckpoint?.tokens : undefined);
	if (costly) return declined(costly, "never");

	const maxTokens = Math.min(room, coveredTokens);
	// Half of what is spare, so that compacting still frees room in a conversation that is mostly user text.
	const spare = Math.max(0, maxTokens - expected) / 2;
	const retainedTokens = Math.min(settings.replacementTokenBudget, model.contextWindow / 8, spare);
	return { ...native, type: "wanted", maxTokens, retainedTokens, priceFactor: priceFactor(snapshot, cut.turn) };
}

function whyCostly(snapshot: Snapshot, cut: RequestCut, checkpointTokens: number | undefined): string | undefined {
	const { steps } = snapshot;
	const lastReply = steps.findLast(({ message }) => message.role === "assistant");
	if (!isWarm(snapshot, steps[cut.index]) && !whyUncached(snapshot, lastReply)) {
		return "the request that it needs has left the prompt cache";
	}
	const isTooCostly =
		checkpointTokens && isCheckpointTooCostly(snapshot, measureRequest(snapshot, cut), checkpointTokens);
	return isTooCostly ? "it would cost too much beside the few turns that it covers" : undefined;
}

function chooseSource(
	snapshot: Snapshot,
	cut: RequestCut | undefined,
	native: Plan["native"],
): Pick<Plan, "appender" | "whyTranscript"> {
	const { model, steps, compacted, replayed } = snapshot;
	const transcript = (whyTranscript: string): ReturnType<typeof chooseSource> => ({
		appender: undefined,
		whyTranscript,
	});
	const appender = appenderFor(model, snapshot.native.type === "adapter" ? snapshot.native.adapter : replayed?.adapter);
	if (!appender) return transcript("nothing can be added to this provider's requests");
	// Behind another extension's placeholder, the checkpoint is the only short form of the earlier history.
	if (cut && replayed && compacted?.summary === undefined) return { appender };
	if (!cut?.turn) return transcript(snapshot.turns.at(-1)?.flaw ?? "there is no recent request to build on");
	const uncached = whyUncached(snapshot, steps[cut.index]);
	if (uncached) return transcript(uncached);
	if (coversHidden(snapshot, cut)) return { appender };

	const fresh = dropsEarlierReasoning(model) ? loopTokens(snapshot, cut) : 0;
	// Beside a checkpoint, the summary is made from the same request, provided that the cache makes it cheap.
	if (native.type === "wanted" && fresh === 0 && model.cost.cacheRead > 0) return { appender };
	const isCheaper = isTranscriptCheaper(snapshot, cut.index, measureRequest(snapshot, cut) - fresh, fresh);
	return isCheaper ? transcript("that is cheaper") : { appender };
}

/**
 * The tokens between the last prompt and a cut. Some servers drop the reasoning in them once a user message follows, so
 * they miss the cache.
 */
function loopTokens({ steps, density }: Snapshot, { index }: Cut): number {
	const covered = steps.slice(0, index);
	return estimateSteps(covered.slice(covered.findLastIndex(({ message }) => message.role === "user") + 1)) * density;
}
