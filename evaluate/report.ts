import { markdownTable } from "../scripts/markdown-table.ts";
import { tokens as count, duration, money } from "../src/ui/format.ts";
import type { Arm } from "./arms.ts";
import type { Bill } from "./budget.ts";
import { KINDS } from "./conversation.ts";
import type { Check } from "./live-test.ts";
import type { Tally } from "./quiz.ts";
import type { Attempt, Sample } from "./sample.ts";

/** What `--json` writes. */
export interface Results {
	model: string;
	thinkingLevel: string;
	standIn: boolean;
	subscription: boolean;
	piVersion: string;
	tokens: number;
	arms: Pick<Arm, "name" | "settings" | "notApplicable">[];
	samples: (Sample & { seed: number })[];
	liveTest: Check[];
	spent: Bill;
	/** Why it ended early. */
	stopped?: string;
}

export const STAND_IN_WARNING =
	"STAND-IN: the provider is an emulator and its model is a script. No figure here says anything about a real model.";

const SCORE_COLUMNS = ["Rules", "Early", "Late", "Superseded", "All"];
const COST_COLUMNS = ["Summary", "Checkpoint", "Compacting", "Whole run"];

/** Markdown that also reads well in a terminal. */
export function formatReport(results: Results): string {
	const { model, thinkingLevel, piVersion, tokens, arms, samples, liveTest, spent, stopped } = results;
	const ordered = arms.flatMap((arm) => samples.filter((sample) => sample.arm === arm.name));
	const subject = results.standIn ? `a stand-in for ${model}` : model;
	const paragraphs = [
		results.standIn && STAND_IN_WARNING,
		`Recall after two compactions of ${count(tokens)} tokens: ${subject}, thinking ${thinkingLevel}, Pi ${piVersion}.`,
		stopped && `Stopped early: ${stopped}.`,
		table(
			["Arm", "Runs", "Median", "Range"],
			arms.map((arm) => overviewRow(arm, samples)),
		),
		table(["Arm", "Seed", ...SCORE_COLUMNS, "Searches", "Told to search"], ordered.flatMap(scoreRow)),
		table(["Arm", "Seed", ...COST_COLUMNS], ordered.map(costRow)),
		samples.length > 0 &&
			"Early values went through both compactions and late ones through the second. Searches are unprompted calls of\n" +
				"recall_history. Sizes are in tokens, after each compaction. Compacting is the time and cost of both.",
		notes(results).join("\n"),
		table(
			["Live test", "Result", "What happened"],
			liveTest.map(({ name, result, detail }) => [name, result, detail]),
		),
		`${results.standIn ? "Nothing was spent. It counted" : "Spent:"} ${formatBill(spent, results.subscription)}.`,
	];
	return paragraphs.filter(Boolean).join("\n\n");
}

export function formatBill({ dollars, tokens }: Bill, subscription: boolean): string {
	if (dollars === 0) return `${count(tokens)} tokens`;
	return subscription
		? `${count(tokens)} tokens of your subscription, worth ${money(dollars)} at list prices`
		: `${money(dollars)} for ${count(tokens)} tokens`;
}

function overviewRow({ name, notApplicable }: Results["arms"][number], samples: Sample[]): string[] {
	const shares = samples
		.flatMap(({ arm, outcome }) => (arm === name && outcome.type === "scored" ? [outcome.unprompted.score.all] : []))
		.map(({ right, asked }) => (100 * right) / Math.max(1, asked))
		.sort((first, second) => first - second);
	if (shares.length === 0) return [name, "0", notApplicable ? "not applicable" : "-", "-"];
	const middle = (shares.length - 1) / 2;
	const median = ((shares[Math.floor(middle)] ?? 0) + (shares[Math.ceil(middle)] ?? 0)) / 2;
	const range = `${Math.round(Math.min(...shares))}-${Math.round(Math.max(...shares))}%`;
	return [name, String(shares.length), `${Math.round(median)}%`, range];
}

function scoreRow({ arm, seed, outcome }: Results["samples"][number]): string[][] {
	if (outcome.type !== "scored") return [];
	const { unprompted, prompted } = outcome;
	const tallies = [...KINDS, "all" as const].map((kind) => fraction(unprompted.score[kind]));
	return [[arm, String(seed), ...tallies, String(unprompted.searches), prompted ? secondAttempt(prompted) : "-"]];
}

function secondAttempt({ score, searches }: Attempt): string {
	return `${fraction(score.all)} after ${searches} more`;
}

function costRow({ arm, seed, compactions, bill }: Results["samples"][number]): string[] {
	const sizes = (key: "summaryTokens" | "checkpointTokens"): string =>
		compactions.flatMap(({ [key]: size }) => (size === undefined ? [] : [count(size)])).join(" / ") || "-";
	const total = (key: "elapsedMs" | "dollars"): number => compactions.reduce((sum, one) => sum + one[key], 0);
	const compacting = `${duration(total("elapsedMs"))}, ${money(total("dollars"))}`;
	const cells = [sizes("summaryTokens"), sizes("checkpointTokens"), compactions.length > 0 ? compacting : "-"];
	return [arm, String(seed), ...cells, money(bill.dollars)];
}

function notes({ arms, samples }: Results): string[] {
	return [
		...arms.flatMap(({ name, notApplicable }) =>
			notApplicable ? [`- ${name} is not applicable: ${notApplicable}.`] : [],
		),
		...samples.flatMap(({ arm, seed, outcome }) =>
			outcome.type === "void" ? [`- ${arm}, seed ${seed}, is not scored: ${outcome.reason}.`] : [],
		),
	];
}

function table(header: string[], rows: string[][]): string {
	return rows.length === 0 ? "" : markdownTable(header, rows);
}

export function fraction({ right, asked }: Tally): string {
	return `${right}/${asked}`;
}
