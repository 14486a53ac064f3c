import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import { readDetails } from "../src/storage/details.ts";
import { estimateText } from "../src/tokens.ts";
import type { Arm } from "./arms.ts";
import type { Bill } from "./budget.ts";
import { type Bench, ScratchSession } from "./scratch-session.ts";
import type { Exam, Outcome } from "./trial.ts";

export interface Compaction {
	/** Pi's estimate of the text, at four characters a token. */
	summaryTokens: number;
	checkpointTokens: number | undefined;
	/** It was to be made in the background, and was not. A summary that the user waits for is about half as long. */
	isShortSummary: boolean;
	elapsedMs: number;
	dollars: number;
}

/** One conversation in one arm. */
export interface Sample {
	arm: string;
	compactions: Compaction[];
	outcome: Outcome;
	bill: Bill;
}

export function runSample(bench: Bench, arm: Arm, { parts, kept, examine }: Exam): Promise<Sample> {
	return ScratchSession.use(bench, arm, async (session) => {
		const compactions: Compaction[] = [];
		const finish = (outcome: Outcome): Sample => ({ arm: arm.name, compactions, outcome, bill: session.bill });

		let ahead = arm.settings !== undefined;
		await session.begin();
		for (const part of parts) {
			session.append(part);
			if (arm.form === "whole") continue;
			bench.progress(`compaction ${compactions.length + 1} of ${parts.length}`);
			const { entry, ...cost } = await session.compact({ ahead });
			const { checkpoint, preparedId, nativeUsage, portableUsage } = readDetails(entry.details) ?? {};
			const sizes = { summaryTokens: estimateText(entry.summary), checkpointTokens: checkpoint?.tokens };
			compactions.push({ ...sizes, isShortSummary: ahead && preparedId === undefined, ...cost });
			// Unasked, the extension buys a checkpoint by a call of its own only if the last one was cheap beside the turns
			// since. Most of ours were added without a request, so only /compact gets another.
			if (checkpoint && nativeUsage && portableUsage) ahead = false;
			if (arm.compactor && checkpoint && checkpoint.model !== arm.compactor.id) {
				return finish({ type: "not applicable", reason: `on this route ${checkpoint.model} makes its own checkpoint` });
			}
			const flaw = findFlaw(arm, entry, session);
			if (flaw) return finish({ type: "void", reason: bench.account.describe(flaw) });
		}
		session.append(kept);
		bench.progress("questions");
		const outcome = await examine(bench, session, arm);
		const lacksCheckpoint = arm.form === "checkpoint" && !carriesCheckpoint(session);
		return finish(
			lacksCheckpoint ? { type: "void", reason: "the summary was sent in the checkpoint's place" } : outcome,
		);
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
	return session.status.values().some((text) => text.includes("history: checkpoint"));
}
