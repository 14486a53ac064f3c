/** Made-up text of the sizes that a day gives. Each piece is labelled, so that no two are the same. */
import { filler } from "../test/support/work-tool.ts";

const TOKENS_PER_CALL = 3;

export function textOf(label, tokens) {
	return `${label} ${filler(Math.max(0, tokens * 4 - label.length - 2))}.`;
}

export const promptText = (day, index) => textOf(`Prompt ${index}`, day[index].prompt);
export const resultText = (day, index, part) => textOf(`Result ${index}.${part}`, day[index].results[part]);

/** A reply, which calls the tool once for each result that the next reply reads. */
export function answerOf(day, index) {
	const calls = day[index + 1]?.results.map((_, part) => ({ name: "work", arguments: { part } })) ?? [];
	const text = textOf(`Reply ${index}`, day[index].output - calls.length * TOKENS_PER_CALL);
	return calls.length > 0 ? { text, calls } : { text };
}
