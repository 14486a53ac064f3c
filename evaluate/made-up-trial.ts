import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { RECALL_TOOL } from "../src/core/compaction/record-markup.ts";
import type { Arm } from "./arms.ts";
import { sum } from "./budget.ts";
import { makeConversation, type Question } from "./conversation.ts";
import { quizPrompt, readAnswers, SEARCH_PROMPT, score } from "./quiz.ts";
import type { ScratchSession } from "./scratch-session.ts";
import type { Outcome, Trial } from "./trial.ts";

/** Conversations that a seed makes, with answers that need no model to mark them. */
export function madeUpTrial(arms: Arm[], tokens: number): Trial {
	return {
		arms,
		workload: { compactions: 2, compacted: tokens, kept: 0 },
		overhead: { questions: sum([]), marking: sum([]) },
		async makeExam(_bench, seed) {
			const { halves, questions } = makeConversation(seed, tokens);
			return { parts: halves, kept: [], examine: (_bench, session, arm) => examine(session, arm, questions) };
		},
	};
}

async function examine(session: ScratchSession, arm: Arm, all: Question[]): Promise<Outcome> {
	// A reply in the kept tail may have repeated a value.
	const kept = arm.form === "whole" ? "" : session.keptText;
	const questions = all.filter(({ answer }) => !kept.includes(answer));

	const answers = readAnswers(await session.ask(quizPrompt(questions)));
	if (!answers) return { type: "void", reason: "the reply held no JSON object" };
	const unprompted = { score: score(questions, answers), searches: countSearches(session.branch) };
	if (!arm.settings?.recall || questions.every(({ subject }) => answers.has(subject))) {
		return { type: "scored", unprompted };
	}
	const revised = new Map([...answers, ...(readAnswers(await session.ask(SEARCH_PROMPT)) ?? [])]);
	const prompted = { score: score(questions, revised), searches: countSearches(session.branch) - unprompted.searches };
	return { type: "scored", unprompted, prompted };
}

function countSearches(branch: SessionEntry[]): number {
	return branch.filter(
		(entry) =>
			entry.type === "message" && entry.message.role === "toolResult" && entry.message.toolName === RECALL_TOOL,
	).length;
}
