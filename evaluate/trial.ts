import type { Arm } from "./arms.ts";
import type { Bill, Workload } from "./budget.ts";
import type { Excerpt, PastMessage } from "./excerpt.ts";
import type { Bench, ScratchSession } from "./scratch-session.ts";

/** What the arms are compared on: made-up conversations, or one of the user's. */
export interface Trial {
	arms: Arm[];
	/** The size of a conversation. */
	workload: Workload;
	/** What it should cost to write one run's questions, and to mark one arm's answers. */
	overhead: Record<"questions" | "marking", Bill>;
	/** Set if the conversation is the user's. */
	excerpt?: Excerpt;
	makeExam(bench: Bench, seed: number): Promise<Exam>;
}

/** One conversation and its questions, the same in every arm. */
export interface Exam {
	/** A compaction follows each. */
	parts: PastMessage[][];
	/** What follows the last compaction. */
	kept: PastMessage[];
	/** Asks and marks. */
	examine(bench: Bench, session: ScratchSession, arm: Arm): Promise<Outcome>;
}

export interface Tally {
	right: number;
	asked: number;
}

/** By kind of question, and in all. */
export type Score = Record<string, Tally> & { all: Tally };

export interface Attempt {
	score: Score;
	/** Calls of `recall_history`. */
	searches: number;
}

export type Outcome =
	/** `prompted` is a second attempt, after the model was told to search for what it had left open. */
	| { type: "scored"; unprompted: Attempt; prompted?: Attempt }
	/** The arm did not get what it is named for, so a score would mislead. */
	| { type: "void"; reason: string }
	/** No run of this arm could get it. */
	| { type: "not applicable"; reason: string };

/** Adds up marks, each from 0 to 1. */
export function tally(kinds: readonly string[], marks: { kind: string; mark: number }[]): Score {
	const total = (some: typeof marks): Tally => ({
		right: some.reduce((sum, { mark }) => sum + mark, 0),
		asked: some.length,
	});
	const byKind = kinds.map((kind) => [kind, total(marks.filter((one) => one.kind === kind))]);
	return { ...Object.fromEntries(byKind), all: total(marks) };
}
