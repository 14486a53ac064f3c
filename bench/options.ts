import { parseArgs } from "node:util";
import { DEFAULT_COMPACTION_SETTINGS } from "@earendil-works/pi-coding-agent";
import { fromUsersFolder } from "../scripts/user-path.ts";
import { compactAtTokens, leastCompactAt } from "../src/settings/compact-at.ts";
import { ROUTE_NAMES } from "./arms.ts";
import { BadInput } from "./bad-input.ts";
import { BUNDLED_PACES } from "./paces.ts";

const SESSION_ONLY = ["route", "window", "compact-at", "compact-when-idle"];
const FLAGS = {
	help: { type: "boolean", short: "h" },
	paces: { type: "string" },
	"every-row": { type: "boolean" },
	session: { type: "string" },
	route: { type: "string" },
	window: { type: "string" },
	"compact-at": { type: "string" },
	"compact-when-idle": { type: "string" },
};

export function usage(parts) {
	return `npm run bench -- [${parts.join("] [")}] [--paces FILE] [--every-row]
npm run bench -- --session FILE [--route ${Object.keys(ROUTE_NAMES).join("|")}] [--window 272k] [--compact-at 200k] [--compact-when-idle 150k]`;
}

function readPath(text) {
	return text === undefined ? undefined : fromUsersFolder(text);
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
	const other = "paces" in values ? "--paces" : positionals[0];
	if (hasSession && other) throw new BadInput(`--session runs alone, without "${other}".`);
	const usualParts = "paces" in values ? ["pace"] : parts;
	const routes = Object.keys(ROUTE_NAMES);
	return {
		help: values.help,
		parts: positionals.length > 0 ? positionals.map((part) => checkChoice("part", part, parts)) : usualParts,
		paces: readPath(values.paces) ?? BUNDLED_PACES,
		everyRow: values["every-row"],
		session: readPath(values.session),
		routes: values.route === undefined ? routes : [checkChoice("route", values.route, routes)],
		window: values.window === undefined ? undefined : readSize("window", values.window),
		compactAt: readSize("compact-at", values["compact-at"] ?? "200k"),
		compactWhenIdle: readSize("compact-when-idle", values["compact-when-idle"] ?? "150k"),
	};
}
