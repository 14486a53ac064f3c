import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parseArgs } from "node:util";

export const USAGE = `Usage: npm run evaluate -- --model provider/id [options]
       npm run evaluate -- --stand-in [options]

Measures what a model still knows after two compactions, on your own account.

  --model provider/id     the model, as for "pi --model"; add ":high" for a thinking level
  --stand-in              use a scripted provider on this machine, with no account
  --compaction-model ID   add arms in which this model compacts
  --protocol ID           the protocol of the checkpoint arms (default: auto)
  --runs N                conversations for each arm (default: 3)
  --tokens N              the size of a conversation (default: 60000)
  --seed N                the seed of the first conversation (default: 1)
  --max-cost DOLLARS      stop there (default: twice the estimate)
  --yes                   do not ask before spending
  --json FILE             also write the results there`;

export interface Options {
	help: boolean;
	model: string;
	standIn: boolean;
	compactionModel: string | undefined;
	protocol: string;
	runs: number;
	tokens: number;
	seed: number;
	maxCost: number | undefined;
	yes: boolean;
	json: string | undefined;
}

const STAND_IN_MODEL = "openai/gpt-6.2-sol";

export function readOptions(args: string[]): Options {
	const { values } = parseArgs({
		args,
		options: {
			help: { type: "boolean", short: "h", default: false },
			model: { type: "string" },
			"stand-in": { type: "boolean", default: false },
			"compaction-model": { type: "string" },
			protocol: { type: "string", default: "auto" },
			runs: { type: "string", default: "3" },
			tokens: { type: "string", default: "60000" },
			seed: { type: "string", default: "1" },
			"max-cost": { type: "string" },
			yes: { type: "boolean", short: "y", default: false },
			json: { type: "string" },
		},
	});
	const { help, model, protocol, yes, json, "stand-in": standIn, "max-cost": maxCost } = values;
	if (!model && !standIn && !help) throw new Error("Give --model provider/id, or --stand-in. --help lists the rest");
	return {
		help,
		model: model || STAND_IN_MODEL,
		standIn,
		compactionModel: values["compaction-model"],
		protocol,
		runs: wholeNumber("runs", values.runs, 1, 100),
		tokens: wholeNumber("tokens", values.tokens, 12_000, 600_000),
		seed: wholeNumber("seed", values.seed, 0, 1_000_000_000),
		maxCost: maxCost === undefined ? undefined : dollars(maxCost),
		yes,
		json: json === undefined ? undefined : writablePath(json),
	};
}

function wholeNumber(name: string, text: string, least: number, most: number): number {
	if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
	throw new Error(`--${name} must be a whole number from ${least} to ${most}`);
}

function dollars(text: string): number {
	const amount = Number(text.replace(/^\$/, ""));
	if (Number.isFinite(amount) && amount > 0) return amount;
	throw new Error("--max-cost must be an amount of dollars above 0, such as 2.50");
}

/** Checked now, so that results are not lost after they have been paid for. */
function writablePath(text: string): string {
	// npm runs a script in the package's root, wherever the user is.
	const path = resolve(process.env.INIT_CWD ?? "", text);
	if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new Error("--json must name a file");
	accessSync(existsSync(path) ? path : dirname(path), constants.W_OK);
	return path;
}
