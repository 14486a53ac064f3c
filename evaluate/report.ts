import { markdownTable } from "../scripts/markdown-table.ts";
import { tokens as count, duration, money } from "../src/ui/format.ts";
import type { Arm } from "./arms.ts";
import type { Bill } from "./budget.ts";
import type { Excerpt } from "./excerpt.ts";
import type { Check } from "./live-test.ts";
import type { Sample } from "./sample.ts";
import type { Attempt, Tally } from "./trial.ts";

/** What `--json` writes. */
export interface Results {
	model: string;
	thinkingLevel: string;
	standIn: boolean;
	subscription: boolean;
	piVersion: string;
	tokens: number;
	/** Set if the conversation was the user's. */
	session: Excerpt["tokens"] | undefined;
	arms: Pick<Arm, "name" | "settings" | "notApplicable">[];
	samples: (Sample & { seed: number })[];
	liveTest: Check[];
	spent: Bill;
	/** Why it ended early. */
	stopped?: string;
}

export const STAND_IN_WARNING =
	"STAND-IN: the provider is an emulator and its model is a script. No figure here says anything about a real model.";

const HEADINGS: Record<string, string> = {
	rule: "Rules",
	early: "Early",
	late: "Late",
	superseded: "Superseded",
	decision: "Decisions",
	work: "Work done",
	command: "Commands and errors",
	detail: "Exact details",
	all: "All",
};
const COST_COLUMNS = ["Summary", "Checkpoint", "Compacting", "Whole run"];
const LEGENDS = {
	madeUp:
		"Early values went through both compactions and late ones through the second. Searches are unprompted calls of\n" +
		"recall_history.",
	session:
		"The scores are model-labelled: the model wrote the questions, and marked the answers without knowing the arm.\n" +
		"A partly right answer counts half. The model could look nothing up.",
	costs: "Sizes are in tokens, after each compaction. Compacting includes two short turns beside each.",
};

/** Markdown that also reads well in a terminal. */
export function formatReport(results: Results): string {
	const { model, thinkingLevel, piVersion, tokens, session, arms, samples, liveTest, spent, stopped } = results;
	const ordered = arms.flatMap((arm) => samples.filter((sample) => sample.arm === arm.name));
	const subject = results.standIn ? `a stand-in for ${model}` : model;
	const trial = session ? "one compaction" : `two compactions of ${count(tokens)} tokens`;
	const paragraphs = [
		results.standIn && STAND_IN_WARNING,
		`Recall after ${trial}: ${subject}, thinking ${thinkingLevel}, Pi ${piVersion}.`,
		session &&
			`It used ${describeExcerpt(session)}: ${count(session.compacted)} were compacted, and ${count(session.kept)} kept.`,
		stopped && `Stopped early: ${stopped}.`,
		table(
			["Arm", "Runs", "Median", "Range"],
			arms.map((arm) => overviewRow(arm, samples)),
		),
		scoreTable(ordered, session ? "Run" : "Seed", !session),
		table(["Arm", session ? "Run" : "Seed", ...COST_COLUMNS], ordered.map(costRow)),
		samples.length > 0 && `${session ? LEGENDS.session : LEGENDS.madeUp}\n${LEGENDS.costs}`,
		notes(results).join("\n"),
		table(
			["Live test", "Result", "What happened"],
			liveTest.map(({ name, result, detail }) => [name, result, detail]),
		),
		`${results.standIn ? "Nothing was spent. It counted" : "Spent:"} ${formatBill(spent, results.subscription)}.`,
	];
	return paragraphs.filter(Boolean).join("\n\n");
}

export function describeExcerpt({ compacted, kept, whole }: Excerpt["tokens"]): string {
	const share = compacted + kept < whole ? `the first ${count(compacted + kept)}` : "all";
	return `${share} of the conversation's ${count(whole)} tokens`;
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

function scoreTable(samples: Results["samples"], runHeading: string, showsSearches: boolean): string {
	const scored = samples.flatMap(({ arm, seed, outcome }) =>
		outcome.type === "scored" ? [{ arm, seed, ...outcome }] : [],
	);
	const headings = Object.keys(scored[0]?.unprompted.score ?? {}).map((kind) => HEADINGS[kind] ?? kind);
	const rows = scored.map(({ arm, seed, unprompted, prompted }) => [
		arm,
		String(seed),
		...Object.values(unprompted.score).map(fraction),
		...(showsSearches ? [String(unprompted.searches), prompted ? secondAttempt(prompted) : "-"] : []),
	]);
	return table(["Arm", runHeading, ...headings, ...(showsSearches ? ["Searches", "Told to search"] : [])], rows);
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

function notes({ arms, samples, session }: Results): string[] {
	return [
		...arms.flatMap(({ name, notApplicable }) =>
			notApplicable ? [`- ${name} is not applicable: ${notApplicable}.`] : [],
		),
		...samples.flatMap(({ arm, seed, outcome, compactions }) => {
			const sample = `- ${arm}, ${session ? "run" : "seed"} ${seed},`;
			if (outcome.type === "void") return [`${sample} is not scored: ${outcome.reason}.`];
			return compactions.some(({ isShortSummary }) => isShortSummary)
				? [`${sample} was not compacted in the background, so it got the shorter summary of /compact.`]
				: [];
		}),
	];
}

function table(header: string[], rows: string[][]): string {
	return rows.length === 0 ? "" : markdownTable(header, rows);
}

export function fraction({ right, asked }: Tally): string {
	return `${right}/${asked}`;
}
