import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Usage } from "@earendil-works/pi-ai";
import { estimateTokens } from "@earendil-works/pi-coding-agent";

/** Pi's estimate. What a provider really counts is this times a conversation's `density`. */
export const CHARACTERS_PER_TOKEN = 4;

/** A cache: messages never change, and all of them are measured again after every reply. */
const estimates = new WeakMap<AgentMessage, number>();

export function estimateText(text: string): number {
	return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}

/** For a budget that must hold in any script: outside ASCII, a character can be a whole token. */
export function tokensAtMost(text: string): number {
	const ascii = text.replace(/[^\0-\x7f]+/g, "");
	return estimateText(ascii) + text.length - ascii.length;
}

export function estimateMessage(message: AgentMessage): number {
	const tokens = estimates.get(message) ?? estimateTokens(message);
	estimates.set(message, tokens);
	return tokens;
}

export function estimateSteps(steps: readonly { message: AgentMessage }[]): number {
	return steps.reduce((sum, step) => sum + estimateMessage(step.message), 0);
}

/** The size of a request, cached or not. */
export function inputTokens({ input, cacheRead, cacheWrite }: Usage): number {
	return input + cacheRead + cacheWrite;
}
