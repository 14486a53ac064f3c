import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { DEFAULT_COMPACTION_SETTINGS } from "@earendil-works/pi-coding-agent";
import { compactAtTokens, leastCompactAt } from "../src/settings/compact-at.ts";
import { ROUTE_NAMES } from "./arms.ts";

/** A mistake in the command or in its file, which is shown without a stack. */
export class BadInput extends Error {}

const MAX_SEEDS = 1000;
const SESSION_ONLY = ["route", "window", "compact-at"];
const FLAGS = {
	help: { type: "boolean", short: "h" },
	seeds: { type: "string", default: "1-20" },
	"every-row": { type: "boolean" },
	session: { type: "string" },
	route: { type: "string" },
	window: { type: "string" },
	"compact-at": { type: "string" },
};

export function usage(parts) {
	return `npm run bench -- [${parts.join("] [")}] [--seeds 1-20] [--every-row]
npm run bench -- --session FILE [--route ${Object.keys(ROUTE_NAMES).join("|")}] [--window 272k] [--compact-at 200k]`;
}

function readSeeds(text) {
	const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
	const length = last - first + 1;
	if (!(length >= 1 && length <= MAX_SEEDS)) {
		throw new BadInput(`--seeds takes a number, or a range of up to ${MAX_SEEDS} such as 1-20, not "${text}".`);
	}
	return Array.from({ length }, (_, index) => Number(first) + index);
}

function readSize(flag, text) {
	const least = leastCompactAt(DEFAULT_COMPACTION_SETTINGS.keepRecentTokens);
	const size = compactAtTokens(text, 0);
	if (size >= least) return size;
	throw new BadInput(`--${flag} takes ${least} tokens or more, as in 200000, 200k or 1M, not "${text}".`);
}

function checkChoice(what, value, choices) {
	if (choices.includes(value)) return value;
	throw new BadInput(`There is no ${what} "${value}". Choose from ${choices.join(", ")}.`);
}

function parse(args, parts) {
	try {
		return parseArgs({ args, options: FLAGS, allowPositionals: true });
	} catch (error) {
		throw new BadInput(`${error.message}\n${usage(parts)}`);
	}
}

export function readOptions(args, parts) {
	const { values, positionals } = parse(args, parts);
	const hasSession = values.session !== undefined;
	const stray = SESSION_ONLY.find((flag) => flag in values);
	if (stray && !hasSession) throw new BadInput(`--${stray} needs --session.`);
	if (hasSession && positionals.length > 0) throw new BadInput(`--session runs alone, without "${positionals[0]}".`);
	const routes = Object.keys(ROUTE_NAMES);
	return {
		help: values.help,
		parts: positionals.length > 0 ? positionals.map((part) => checkChoice("part", part, parts)) : parts,
		seeds: readSeeds(values.seeds),
		everyRow: values["every-row"],
		// npm runs a script in the package's folder, and says where the user was.
		session: hasSession ? resolve(process.env.INIT_CWD ?? "", values.session) : undefined,
		routes: values.route === undefined ? routes : [checkChoice("route", values.route, routes)],
		window: values.window === undefined ? undefined : readSize("window", values.window),
		compactAt: readSize("compact-at", values["compact-at"] ?? "200k"),
	};
}
