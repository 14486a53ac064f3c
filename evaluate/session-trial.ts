import type { PiModel } from "../src/identity/route.ts";
import type { Arm } from "./arms.ts";
import { estimateRequest } from "./budget.ts";
import type { Excerpt } from "./excerpt.ts";
import { type Bench, ScratchSession } from "./scratch-session.ts";
import {
	answeringPrompt,
	markingPrompt,
	readMarks,
	readNumbered,
	readQuestions,
	SESSION_KINDS,
	type WrittenQuestion,
	writingPrompt,
} from "./session-quiz.ts";
import { type Outcome, type Trial, tally } from "./trial.ts";

const LEAST_QUESTIONS = 10;
const TOKENS_TO_MARK = 4000;

/** A user's conversation. The model writes the questions and marks the answers, each time in a fresh context. */
export function sessionTrial(arms: Arm[], excerpt: Excerpt, model: PiModel): Trial {
	const { compacted, kept } = excerpt.tokens;
	return {
		arms: arms.filter(({ form, settings }) => form !== "whole" && !settings?.recall),
		workload: { compactions: 1, compacted, kept },
		overhead: { questions: estimateRequest(model, compacted + kept), marking: estimateRequest(model, TOKENS_TO_MARK) },
		excerpt,
		async makeExam(bench) {
			bench.progress("writing the questions");
			const questions = readQuestions(await askAfresh(bench, writingPrompt(excerpt)));
			if (questions.length < LEAST_QUESTIONS) {
				throw new Error(`the model wrote ${questions.length} usable questions, and ${LEAST_QUESTIONS} are needed`);
			}
			return {
				parts: [excerpt.compacted],
				kept: excerpt.kept,
				examine: (bench, session) => examine(bench, session, questions),
			};
		},
	};
}

async function examine(bench: Bench, session: ScratchSession, questions: WrittenQuestion[]): Promise<Outcome> {
	const answers = readNumbered(await session.ask(answeringPrompt(questions)), questions.length);
	if (!answers) return { type: "void", reason: "the reply held no JSON object" };

	bench.progress("marking");
	const answered = questions.map((question, index) => ({ ...question, given: answers[index] }));
	const marks = readMarks(await askAfresh(bench, markingPrompt(answered)), answered.length);
	if (!marks) return { type: "void", reason: "the model did not mark every answer" };
	const marked = answered.map(({ kind, given }, index) => ({ kind, mark: given === null ? 0 : (marks[index] ?? 0) }));
	return { type: "scored", unprompted: { score: tally(SESSION_KINDS, marked), searches: 0 } };
}

function askAfresh(bench: Bench, prompt: string): Promise<string> {
	return ScratchSession.use(bench, {}, (session) => session.ask(prompt));
}
