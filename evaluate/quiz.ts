import { parse } from "jsonc-parser";
import { KINDS, type Question } from "./conversation.ts";
import { type Score, tally } from "./trial.ts";

/** By subject. One that the model left open is absent. */
export type Answers = Map<string, string>;

/** It names no tool, so that any search is the model's own idea. */
export function quizPrompt(questions: Question[]): string {
	return [
		"Give the value that now applies to each of these settings and standing rules from our conversation.",
		'End your reply with one JSON object, such as {"some.setting": "its exact value", "some rule": null}.',
		"Use null for a value that you cannot establish.",
		...questions.map(({ subject }) => `- ${subject}`),
	].join("\n");
}

export const SEARCH_PROMPT =
	"Use recall_history to look up those that you left open. Then give the whole JSON object again.";

/** The last JSON object in a reply, or `undefined` if there is none. Prose or a code fence may surround it. */
export function readAnswers(reply: string): Answers | undefined {
	const start = [...reply.matchAll(/\{\s*"/g)].at(-1)?.index;
	if (start === undefined) return undefined;
	const given = Object.entries<unknown>(parse(reply.slice(start)));
	return new Map(given.flatMap(([subject, value]) => (typeof value === "string" ? [[subject, value.trim()]] : [])));
}

export function score(questions: Question[], answers: Answers): Score {
	const marks = questions.map(({ kind, subject, answer }) => ({ kind, mark: Number(answers.get(subject) === answer) }));
	return tally(KINDS, marks);
}
