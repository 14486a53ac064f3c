import { type ExtensionContext, estimateTokens } from "@earendil-works/pi-coding-agent";
import { RECALL_TOOL } from "../core/compaction/record-markup.ts";
import { readBranch, stepsOf } from "../storage/branch.ts";
import { PAGE_TOKENS } from "./page.ts";

/** The calls of one reply may take this share of what is left of the window. */
const SHARE_OF_ROOM = 0.25;
/** Pi leaves the model no room to reply within this many tokens of the window's end. */
const PI_MARGIN = 4096;
/** Enough for one hit or a few lines, however full the window is. */
const FEWEST_TOKENS = 250;

/** How many tokens the answer to a call may take. */
export function allowance(ctx: ExtensionContext, callId: string): number {
	const messages = stepsOf(readBranch(ctx.sessionManager)).map((step) => step.message);
	const usage = ctx.getContextUsage();
	const used = usage?.tokens ?? messages.reduce((sum, message) => sum + estimateTokens(message), 0);
	const room = usage ? (usage.contextWindow - PI_MARGIN - used) * SHARE_OF_ROOM : Infinity;

	const parts = messages.findLast((message) => message.role === "assistant")?.content ?? [];
	const others = parts.filter((part) => part.type === "toolCall" && part.name === RECALL_TOOL && part.id !== callId);
	return Math.max(FEWEST_TOKENS, Math.floor(Math.min(PAGE_TOKENS, room) / (others.length + 1)));
}
