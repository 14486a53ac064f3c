import { accessSync, constants, statSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { fromUsersFolder } from "../scripts/user-path.ts";
import { LEAST_SESSION_TOKENS } from "./excerpt.ts";
import { MAX_FILE_MB } from "./session-file.ts";

export const DEFAULT_TOKENS = { madeUp: 60_000, session: 100_000 };

export const USAGE = `Usage: npm run evaluate -- --model provider/id [options]
       npm run evaluate -- --model provider/id --session FILE [options]
       npm run evaluate -- --stand-in [options]

Measures what a model still knows after compacting, on your own account.

  --model provider/id     the model, as for "pi --model"; add ":high" for a thinking level
  --session FILE          use this Pi session, of up to ${MAX_FILE_MB} MB, and not a made-up one.
                          The file is only read, and its text is sent to the provider
  --stand-in              use a scripted provider on this machine, with no account
  --compaction-model ID   add arms in which this model compacts
  --protocol ID           the protocol of the checkpoint arms (default: auto)
  --runs N                runs of each arm (default: 3, or 1 with --session)
  --tokens N              the size of a made-up conversation (default: ${DEFAULT_TOKENS.madeUp}), or how
                          much of the session to use (default: up to ${DEFAULT_TOKENS.session})
  --seed N                the seed of the first made-up conversation (default: 1)
  --max-cost DOLLARS      stop there (default: twice the estimate)
  --yes                   do not ask before spending
  --json FILE             also write the results there`;

export interface Options {
	help: boolean;
	model: string;
	session: string | undefined;
	standIn: boolean;
	compactionModel: string | undefined;
	protocol: string;
	runs: number;
	tokens: number | undefined;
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
			session: { type: "string" },
			"stand-in": { type: "boolean", default: false },
			"compaction-model": { type: "string" },
			protocol: { type: "string", default: "auto" },
			runs: { type: "string" },
			tokens: { type: "string" },
			seed: { type: "string" },
			"max-cost": { type: "string" },
			yes: { type: "boolean", short: "y", default: false },
			json: { type: "string" },
		},
	});
	const { help, model, session, tokens, protocol, yes, json, "stand-in": standIn, "max-cost": maxCost } = values;
	if (!model && !standIn && !help) throw new Error("Give --model provider/id, or --stand-in. --help lists the rest");
	if (session === "") throw new Error("--session must name a file");
	if (session && values.seed) throw new Error("--seed must be left out with --session, since nothing is made up");
	return {
		help,
		model: model || STAND_IN_MODEL,
		session: session && fromUsersFolder(session),
		standIn,
		compactionModel: values["compaction-model"],
		protocol,
		runs: wholeNumber("runs", values.runs ?? (session ? "1" : "3"), 1, 100),
		tokens:
			tokens === undefined
				? undefined
				: wholeNumber("tokens", tokens, session ? LEAST_SESSION_TOKENS : 12_000, 600_000),
		seed: wholeNumber("seed", values.seed ?? "1", 0, 1_000_000_000),
		maxCost: maxCost === undefined ? undefined : dollars(maxCost),
		yes,
		json: json === undefined ? undefined : writablePath(json, session),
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
function writablePath(text: string, session: string | undefined): string {
	const path = fromUsersFolder(text);
	const stats = statSync(path, { throwIfNoEntry: false });
	if (stats?.isDirectory()) throw new Error("--json must name a file");
	// By inode, since a link is another name for the same file.
	const input = session && statSync(fromUsersFolder(session), { throwIfNoEntry: false });
	if (input && input.ino === stats?.ino && input.dev === stats.dev) throw new Error("--json must not name the session");
	accessSync(stats ? path : dirname(path), constants.W_OK);
	return path;
}
