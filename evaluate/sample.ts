import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { TOOL_NAME } from "../src/recall/row.ts";
import { readDetails } from "../src/storage/details.ts";
import type { Arm } from "./arms.ts";
import type { Bill } from "./budget.ts";
import type { Conversation } from "./conversation.ts";
import { quizPrompt, readAnswers, type Score, SEARCH_PROMPT, score } from "./quiz.ts";
import { type Bench, ScratchSession } from "./scratch-session.ts";

export interface Compaction {
	/** Pi's estimate of the text, at four characters a token. */
	summaryTokens: number;
	checkpointTokens: number | undefined;
	elapsedMs: number;
	dollars: number;
}

export interface Attempt {
	score: Score;
	/** Calls of `recall_history`. */
	searches: number;
}

type Outcome =
	/** `prompted` is a second attempt, after the model was told to search for what it had left open. */
	| { type: "scored"; unprompted: Attempt; prompted: Attempt | undefined }
	/** The arm did not get what it is named for, so a score would mislead. */
	| { type: "void"; reason: string }
	/** No run of this arm could get it. */
	| { type: "not applicable"; reason: string };

/** One conversation in one arm. */
export interface Sample {
	arm: string;
	compactions: Compaction[];
	outcome: Outcome;
	bill: Bill;
}

export function runSample(bench: Bench, arm: Arm, conversation: Conversation): Promise<Sample> {
	return ScratchSession.use(bench, arm, async (session) => {
		const compactions: Compaction[] = [];
		const finish = (outcome: Outcome): Sample => ({ arm: arm.name, compactions, outcome, bill: session.bill });

		await session.begin();
		for (const half of conversation.halves) {
			session.append(half);
			if (arm.form === "whole") continue;
			bench.progress(`compaction ${compactions.length + 1} of ${conversation.halves.length}`);
			const { entry, ...cost } = await session.compact();
			const { tokens: checkpointTokens, model: maker } = readDetails(entry.details)?.checkpoint ?? {};
			compactions.push({ summaryTokens: Math.ceil(entry.summary.length / 4), checkpointTokens, ...cost });
			if (arm.compactor && maker && maker !== arm.compactor.id) {
				return finish({ type: "not applicable", reason: `on this route ${maker} makes its own checkpoint` });
			}
			const flaw = findFlaw(arm, entry, session);
			if (flaw) return finish({ type: "void", reason: bench.account.describe(flaw) });
		}
		bench.progress("questions");
		return finish(await examine(session, arm, conversation));
	});
}

/** Why a compaction is not the one that the arm asks for. */
export function findFlaw(arm: Arm, entry: CompactionEntry, session: ScratchSession): string | undefined {
	if (!arm.settings) return undefined;
	const details = readDetails(entry.details);
	const notice = session.notices.at(-1) ?? "no reason was given";
	if (!details) return `Pi compacted in the extension's place: ${notice}`;
	if (arm.form === "checkpoint" && !details.checkpoint) return `no checkpoint: ${details.fallbackReason ?? notice}`;
	return arm.compactor && session.notices.find((text) => text.includes("compactionModel"));
}

export function carriesCheckpoint(session: ScratchSession): boolean {
	return session.status.includes("history: checkpoint");
}

async function examine(session: ScratchSession, arm: Arm, conversation: Conversation): Promise<Outcome> {
	// A reply in the kept tail may have repeated a value.
	const kept = arm.form === "whole" ? "" : session.keptText;
	const questions = conversation.questions.filter(({ answer }) => !kept.includes(answer));

	const answers = readAnswers(await session.ask(quizPrompt(questions)));
	if (!answers) return { type: "void", reason: "the reply held no JSON object" };
	if (arm.form === "checkpoint" && !carriesCheckpoint(session)) {
		return { type: "void", reason: "the checkpoint was not replayed, and the summary was sent" };
	}
	const unprompted = { score: score(questions, answers), searches: countSearches(session.branch) };
	if (!arm.settings?.recall || questions.every(({ subject }) => answers.has(subject))) {
		return { type: "scored", unprompted, prompted: undefined };
	}
	const revised = new Map([...answers, ...(readAnswers(await session.ask(SEARCH_PROMPT)) ?? [])]);
	const prompted = { score: score(questions, revised), searches: countSearches(session.branch) - unprompted.searches };
	return { type: "scored", unprompted, prompted };
}

function countSearches(branch: SessionEntry[]): number {
	return branch.filter(
		(entry) => entry.type === "message" && entry.message.role === "toolResult" && entry.message.toolName === TOOL_NAME,
	).length;
}
