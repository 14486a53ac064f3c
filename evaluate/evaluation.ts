import { clampThinkingLevel } from "@earendil-works/pi-ai";
import { VERSION } from "@earendil-works/pi-coding-agent";
import { modelName } from "../src/identity/route.ts";
import type { Account } from "./account.ts";
import { type Arm, listArms } from "./arms.ts";
import { type Bill, estimate, sum } from "./budget.ts";
import { makeConversation } from "./conversation.ts";
import { LIVE_TEST_TOKENS, runLiveTest } from "./live-test.ts";
import type { Options } from "./options.ts";
import { fraction, type Results } from "./report.ts";
import { runSample } from "./sample.ts";
import type { Bench } from "./scratch-session.ts";

/** What will be run, and what it should cost. */
export interface Plan {
	arms: Arm[];
	/** Every arm gets its first run before any gets its second, so that a part of the results can be compared. */
	samples: { arm: Arm; seed: number; estimate: Bill }[];
	liveTest: { arm: Arm; estimate: Bill };
	estimate: Bill;
}

/** The uncompacted arm needs room for denser text than Pi counts on, and for the answer. */
const LARGEST_SHARE_OF_WINDOW = 0.6;

export function planEvaluation(account: Account, options: Options): Plan {
	const { model } = account;
	const largest = Math.floor(model.contextWindow * LARGEST_SHARE_OF_WINDOW);
	if (options.tokens > largest) {
		throw new Error(`The conversation must fit the window of ${modelName(model)}. Give --tokens ${largest} or less`);
	}
	const arms = listArms(account, options);
	const runnable = arms.filter((arm) => !arm.notApplicable);
	const samples = Array.from({ length: options.runs }, (_unused, run) =>
		runnable.map((arm) => ({ arm, seed: options.seed + run, estimate: estimate(arm, model, options.tokens) })),
	).flat();
	const arm = runnable.findLast(({ settings, compactor }) => settings?.recall === false && !compactor);
	if (!arm) throw new Error("No arm runs the extension");
	const liveTest = { arm, estimate: estimate(arm, model, LIVE_TEST_TOKENS) };
	return { arms, samples, liveTest, estimate: sum([...samples, liveTest].map((step) => step.estimate)) };
}

/** Resolves with what it has, whatever stops it. */
export async function runEvaluation(bench: Bench, plan: Plan, options: Options): Promise<Results> {
	const { account, budget } = bench;
	const { model, runtime, thinkingLevel } = account;
	const titled = (title: string): Bench => ({ ...bench, progress: (step) => bench.progress(`${title}: ${step}`) });
	const samples: Results["samples"] = [];
	const liveTest: Results["liveTest"] = [];
	const notApplicable = new Map(plan.arms.map((arm) => [arm.name, arm.notApplicable]));
	let stopped: string | undefined;
	try {
		for (const [index, { arm, seed, estimate }] of plan.samples.entries()) {
			if (notApplicable.get(arm.name)) continue;
			budget.reserve(estimate);
			const own = titled(`[${index + 1}/${plan.samples.length}] ${arm.name}, seed ${seed}`);
			const sample = await runSample(own, arm, makeConversation(seed, options.tokens));
			const { outcome } = sample;
			if (outcome.type === "not applicable") notApplicable.set(arm.name, outcome.reason);
			else samples.push({ seed, ...sample });
			own.progress(outcome.type === "scored" ? `${fraction(outcome.unprompted.score.all)} right` : outcome.reason);
		}
		budget.reserve(plan.liveTest.estimate);
		for await (const check of runLiveTest(titled("live test"), plan.liveTest.arm, options.seed)) liveTest.push(check);
	} catch (error) {
		stopped = account.describe(budget.signal.reason ?? error);
	}
	return {
		model: modelName(model),
		thinkingLevel: clampThinkingLevel(model, thinkingLevel),
		standIn: options.standIn,
		subscription: runtime.isUsingSubscription(model.provider),
		piVersion: VERSION,
		tokens: options.tokens,
		arms: plan.arms.map(({ name, settings }) => ({ name, settings, notApplicable: notApplicable.get(name) })),
		samples,
		liveTest,
		spent: budget.spent,
		stopped,
	};
}
