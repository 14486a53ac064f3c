/** Made-up conversations, each of one kind of step. */
import { between, randomSource } from "../scripts/random.ts";
import type { Conversation } from "./conversation.ts";

const PROMPT = { prompt: 100, results: [], output: 100, idleMs: 30_000, turnMs: 5000 };
const reading = (tokens: number) => ({ prompt: 0, results: [tokens], output: 200, idleMs: 3000, turnMs: 6000 });

function withPrompts(replies: number, every: number, resultTokens: () => number): Conversation {
	return Array.from({ length: replies }, (_, index) => (index % every === 0 ? PROMPT : reading(resultTokens())));
}

/** Long runs of tool results of one size. */
export function evenLoop(replies: number, resultTokens = 1500): Conversation {
	return withPrompts(replies, 20, () => resultTokens);
}

/** Each prompt leads to one read of 50 KB, which is the most that Pi's tools return. */
export function largeReads(prompts: number): Conversation {
	return withPrompts(2 * prompts, 2, () => 12_500);
}

export function hugeResults(replies: number): Conversation {
	const random = randomSource("huge results");
	return withPrompts(replies, 4, () => Math.round(between(20_000, 80_000, random())));
}

export function compactAfterBreak(): Conversation {
	return [...evenLoop(45), { ...PROMPT, idleMs: 3_600_000, compactsFirst: true }, ...evenLoop(10).slice(1)];
}
