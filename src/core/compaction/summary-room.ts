import type { PiModel } from "../../identity/route.ts";
import type { Plan } from "../policy/plan.ts";

/** A model follows a size only loosely, and a summary that is cut off is worthless. */
const OVERSHOOT = 2;
const ROOM_FOR_REASONING = 10_000;
/** For the instruction with the user's additions, and for any error in our count of the request. */
const ROOM_FOR_INSTRUCTION = 2000;

/** The size to ask of a model, which is less than the wanted one if its output limit is low. */
export function askedTokens({ maxTokens }: PiModel, wanted: number): number {
	return Math.min(wanted, maxTokens / OVERSHOOT || Infinity);
}

/** The output that a summary of this size may take, reasoning included. */
export function outputRoom({ maxTokens }: PiModel, summaryTokens: number): number {
	return Math.min(summaryTokens * OVERSHOOT + ROOM_FOR_REASONING, maxTokens || Infinity);
}

/** `outputRoom`, limited to what the request leaves of the window. */
export function outputRoomAfter(plan: Pick<Plan, "model" | "summaryTokens" | "requestTokens">): number {
	const { model, summaryTokens, requestTokens } = plan;
	const left = (model.contextWindow || Infinity) - requestTokens - ROOM_FOR_INSTRUCTION;
	return Math.floor(Math.min(outputRoom(model, summaryTokens), left));
}
