import { clampThinkingLevel } from "@earendil-works/pi-ai";
import { VERSION } from "@earendil-works/pi-coding-agent";
import { modelName } from "../src/identity/route.ts";
import type { Account } from "./account.ts";
import { type Arm, listArms } from "./arms.ts";
import { type Bill, estimate, sum } from "./budget.ts";
import { LEAST_SESSION_TOKENS, takeExcerpt } from "./excerpt.ts";
import { LIVE_TEST_WORKLOAD, runLiveTest } from "./live-test.ts";
import { madeUpTrial } from "./made-up-trial.ts";
import { DEFAULT_TOKENS, type Options } from "./options.ts";
import { fraction, type Results } from "./report.ts";
import { runSample } from "./sample.ts";
import type { Bench } from "./scratch-session.ts";
import { readSessionFile } from "./session-file.ts";
import { sessionTrial } from "./session-trial.ts";
import type { Trial } from "./trial.ts";

/** What will be run, and what it should cost. */
export interface Plan {
	trial: Trial;
	/** Every arm gets its first run before any gets its second, so that a part of the results can be compared. */
	seeds: number[];
	/** The arms that this route can run, and what one run of each should cost. */
	steps: Step[];
	liveTest: Step | undefined;
	estimate: Bill;
}

interface Step {
	arm: Arm;
	estimate: Bill;
}

/** A whole conversation is sent at once. That needs room for denser text than Pi counts on, and for the answer. */
const LARGEST_SHARE_OF_WINDOW = 0.6;

export function planEvaluation(account: Account, options: Options): Plan {
	const { model } = account;
	const trial = chooseTrial(account, options);
	const { workload, overhead } = trial;
	const runnable = trial.arms.filter((arm) => !arm.notApplicable);
	const steps = runnable.map((arm) => ({ arm, estimate: sum([estimate(arm, model, workload), overhead.marking]) }));
	const seeds = Array.from({ length: options.runs }, (_unused, run) => options.seed + run);

	const arm = runnable.findLast(({ settings, compactor }) => settings?.recall === false && !compactor);
	const liveTest = arm && !trial.excerpt ? { arm, estimate: estimate(arm, model, LIVE_TEST_WORKLOAD) } : undefined;
	const run = sum([overhead.questions, ...steps.map((step) => step.estimate)]);
	const bills = [...seeds.map(() => run), ...(liveTest ? [liveTest.estimate] : [])];
	return { trial, seeds, steps, liveTest, estimate: sum(bills) };
}

function chooseTrial(account: Account, options: Options): Trial {
	const { model } = account;
	const { session } = options;
	const largest = Math.floor(model.contextWindow * LARGEST_SHARE_OF_WINDOW);
	if (session && largest < LEAST_SESSION_TOKENS) {
		throw new Error(`The window of ${modelName(model)} is too small for --session`);
	}
	const { tokens = session ? Math.min(largest, DEFAULT_TOKENS.session) : DEFAULT_TOKENS.madeUp } = options;
	if (tokens > largest) {
		throw new Error(`The conversation must fit the window of ${modelName(model)}. Give --tokens ${largest} or less`);
	}
	const arms = listArms(account, options);
	return session ? sessionTrial(arms, takeExcerpt(readSessionFile(session), tokens), model) : madeUpTrial(arms, tokens);
}

/** Resolves with what it has, whatever stops it. */
export async function runEvaluation(bench: Bench, plan: Plan, options: Options): Promise<Results> {
	const { account, budget } = bench;
	const { model, runtime, thinkingLevel } = account;
	const { trial, seeds, steps } = plan;
	const titled = (title: string): Bench => ({ ...bench, progress: (step) => bench.progress(`${title}: ${step}`) });
	const samples: Results["samples"] = [];
	const liveTest: Results["liveTest"] = [];
	const notApplicable = new Map(trial.arms.map((arm) => [arm.name, arm.notApplicable]));
	let stopped: string | undefined;
	try {
		for (const [run, seed] of seeds.entries()) {
			budget.reserve(trial.overhead.questions);
			const exam = await trial.makeExam(titled(`run ${run + 1}`), seed);
			for (const [index, { arm, estimate }] of steps.entries()) {
				if (notApplicable.get(arm.name)) continue;
				budget.reserve(estimate);
				const own = titled(`[${run * steps.length + index + 1}/${seeds.length * steps.length}] ${arm.name}`);
				const sample = await runSample(own, arm, exam);
				const { outcome } = sample;
				if (outcome.type === "not applicable") notApplicable.set(arm.name, outcome.reason);
				else samples.push({ seed, ...sample });
				own.progress(outcome.type === "scored" ? `${fraction(outcome.unprompted.score.all)} right` : outcome.reason);
			}
		}
		if (plan.liveTest) {
			budget.reserve(plan.liveTest.estimate);
			for await (const check of runLiveTest(titled("live test"), plan.liveTest.arm, options.seed)) liveTest.push(check);
		}
	} catch (error) {
		stopped = account.describe(budget.signal.reason ?? error);
	}
	return {
		model: modelName(model),
		thinkingLevel: clampThinkingLevel(model, thinkingLevel),
		standIn: options.standIn,
		subscription: runtime.isUsingSubscription(model.provider),
		piVersion: VERSION,
		tokens: trial.workload.compacted + trial.workload.kept,
		session: trial.excerpt?.tokens,
		arms: trial.arms.map(({ name, settings }) => ({ name, settings, notApplicable: notApplicable.get(name) })),
		samples,
		liveTest,
		spent: budget.spent,
		stopped,
	};
}
