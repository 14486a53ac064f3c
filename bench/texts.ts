/** Made-up text of the sizes that a conversation gives. Each piece is labelled, so that no two are the same. */
import { CHARACTERS_PER_TOKEN } from "../src/tokens.ts";
import type { Conversation } from "./conversation.ts";

const TOKENS_PER_CALL = 3;

export interface Answer {
	text: string;
	calls?: { name: string; arguments: { part: number } }[];
}

export function textOf(label: string, tokens: number): string {
	return `${`${label} `.padEnd(tokens * CHARACTERS_PER_TOKEN - 1, "the quick brown fox jumps over the lazy dog. ")}.`;
}

/** A reply, which calls the tool once for each result that the next reply reads. */
export function answerOf(conversation: Conversation, index: number): Answer {
	const calls = conversation[index + 1]?.results.map((_, part) => ({ name: "work", arguments: { part } })) ?? [];
	const text = textOf(`Reply ${index}`, (conversation[index]?.output ?? 0) - calls.length * TOKENS_PER_CALL);
	return calls.length > 0 ? { text, calls } : { text };
}
