/** `npm run evaluate`. The report goes to standard output, and everything else to standard error. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe } from "../src/failure.ts";
import { modelName } from "../src/identity/route.ts";
import providerCompaction from "../src/index.ts";
import { counted, money } from "../src/ui/format.ts";
import { type Account, openAccount } from "./account.ts";
import { Budget } from "./budget.ts";
import { type Plan, planEvaluation, runEvaluation } from "./evaluation.ts";
import { quotationRemover } from "./excerpt.ts";
import { type Options, readOptions, USAGE } from "./options.ts";
import { describeExcerpt, formatBill, formatReport, type Results, STAND_IN_WARNING } from "./report.ts";
import type { Bench } from "./scratch-session.ts";
import { startStandIn } from "./stand-in.ts";

const EXIT = { complete: 0, incomplete: 1, unusable: 2, interrupted: 130 };

async function main(): Promise<number> {
	// Taken away, because the extension would read our --compaction-model as pi-compactor's.
	const options = readOptions(process.argv.splice(2));
	if (options.help) {
		console.log(USAGE);
		return EXIT.complete;
	}
	// The arms alone decide how the extension is set.
	for (const name of Object.keys(process.env))
		if (/^PI_(PROVIDER_COMPACTION|COMPACTOR)_/.test(name)) delete process.env[name];

	const scratch = mkdtempSync(join(tmpdir(), "pi-evaluate-"));
	process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
	const extension = options.standIn ? await startStandIn() : providerCompaction;
	const account = await openAccount(options.model, scratch);
	try {
		return await evaluate({ account, extension, scratch }, options);
	} finally {
		// This waits for a refreshed token to be saved.
		await account.runtime.dispose();
	}
}

async function evaluate(given: Omit<Bench, "budget" | "progress">, options: Options): Promise<number> {
	const { account } = given;
	const plan = planEvaluation(account, options);
	const limit = options.maxCost ?? 2 * plan.estimate.dollars;
	const budget = new Budget(limit);
	let isInterrupted = false;
	for (const signal of ["SIGINT", "SIGTERM"]) {
		process.on(signal, () => {
			isInterrupted = true;
			budget.stop("you interrupted it, and a request that was cut off may be billed too");
		});
	}

	console.error(options.standIn ? STAND_IN_WARNING : offer(account, plan, limit));
	if (!options.standIn && !options.yes && !(await agrees(budget.signal))) {
		console.error("\nNothing was spent. --yes skips the question.");
		return isInterrupted ? EXIT.interrupted : EXIT.incomplete;
	}
	const progress = (step: string): void => console.error(`${step} (${money(budget.spent.dollars)} so far)`);
	const results = await runEvaluation({ ...given, account: discreet(account, plan), budget, progress }, plan, options);
	console.log(`\n${formatReport(results)}`);
	if (options.json) writeFileSync(options.json, `${JSON.stringify(results, null, "\t")}\n`);
	if (isInterrupted) return EXIT.interrupted;
	return isComplete(results) ? EXIT.complete : EXIT.incomplete;
}

/** The same account, whose errors do not quote the user's conversation. */
function discreet(account: Account, { trial: { excerpt } }: Plan): Account {
	if (!excerpt) return account;
	const withoutQuotations = quotationRemover(excerpt);
	return { ...account, describe: (error) => withoutQuotations(account.describe(error)) };
}

function offer({ model, runtime }: Account, { trial, seeds, steps, estimate }: Plan, limit: number): string {
	const price = formatBill(estimate, runtime.isUsingSubscription(model.provider));
	const shortfall = limit < estimate.dollars ? ", so it will probably not finish" : "";
	const conversations = counted(seeds.length * steps.length, "made-up conversation");
	const what = trial.excerpt
		? [
				`This sends your conversation to ${model.provider}, on your account, for ${model.id} to read.`,
				`That is ${describeExcerpt(trial.excerpt.tokens)}, with the files and command output in it.`,
				"Your extensions do not run, so whatever one of them would redact is sent too.",
			]
		: [`This holds ${conversations} and a live test with ${modelName(model)}, on your account.`];
	return [
		...what,
		`Estimate: ${price}.`,
		estimate.dollars > 0
			? `It stops at ${money(limit)} (--max-cost)${shortfall}.`
			: "Pi has no prices for this model, so --max-cost cannot stop it.",
	].join("\n");
}

/** Anything but a yes, the end of the input included, is a no. */
async function agrees(signal: AbortSignal): Promise<boolean> {
	process.stderr.write("Go on? [y/N] ");
	for await (const line of createInterface({ input: process.stdin, signal })) return /^y(es)?$/i.test(line.trim());
	return false;
}

function isComplete({ stopped, samples, liveTest }: Results): boolean {
	const isScored = samples.every(({ outcome }) => outcome.type === "scored");
	return !stopped && isScored && liveTest.every(({ result }) => result !== "failed");
}

const code = await main().catch((error: unknown) => {
	console.error(`${describe(error)}.`);
	return EXIT.unusable;
});
// Providers' connections would keep the process alive. The callback runs once the report has been written.
process.stdout.write("", () => process.exit(code));
