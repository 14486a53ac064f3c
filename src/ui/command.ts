import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Orchestrator } from "../core/orchestrator.ts";
import { lazy } from "../lazy.ts";
import { checkReport } from "./check-report.ts";
import { statusReport } from "./status-report.ts";

// These need libraries that may not be installed.
const menu = lazy(() => import("./settings-menu.ts"));
const history = lazy(() => import("./search.ts"));

interface Subcommand {
	description: string;
	/** What it takes after its name, if anything. */
	argument?: string;
	run(core: Orchestrator, ctx: ExtensionCommandContext, argument: string): Promise<string[]> | string[];
}

const SUBCOMMANDS = new Map<string, Subcommand>([
	["status", { description: "Route, compactions, cost and settings", run: ({ services }) => statusReport(services) }],
	["check", { description: "Try this route with a small, billed call", run: ({ services }) => checkReport(services) }],
	["search", { description: "Find words in this conversation", argument: "WORDS", run: searchHistory }],
	["show", { description: "Read an entry that a search found", argument: "ID", run: showEntry }],
	["settings", { description: "Change a setting", run: changeSettings }],
	["retire", { description: "Use the text summary from here on", run: retireCheckpoint }],
]);

export function complete(prefix: string): { value: string; label: string; description: string }[] | null {
	// An open list would take the Enter that is meant to run a finished command.
	const matches = [...SUBCOMMANDS].filter(([name]) => name.startsWith(prefix) && name !== prefix);
	return matches.length > 0
		? matches.map(([name, { description }]) => ({ value: name, label: name, description }))
		: null;
}

export async function run(core: Orchestrator, args: string, ctx: ExtensionCommandContext): Promise<void> {
	const [, name, argument = ""] = /^(\S*)\s*(.*)$/s.exec(args.trim()) ?? [];
	const subcommand = SUBCOMMANDS.get(name || "status");
	if (!subcommand || (argument && !subcommand.argument)) {
		const forms = [...SUBCOMMANDS].map(([word, { argument }]) => (argument ? `${word} ${argument}` : word));
		return core.services.host.notices.alert(`Usage: /provider-compaction [${forms.join(" | ")}]`);
	}
	const lines = await subcommand.run(core, ctx, argument);
	if (lines.length > 0) core.services.host.notices.inform(...lines);
}

async function searchHistory(_core: Orchestrator, ctx: ExtensionCommandContext, words: string): Promise<string[]> {
	return (await history()).searchCommand(ctx, words);
}

async function showEntry(_core: Orchestrator, ctx: ExtensionCommandContext, id: string): Promise<string[]> {
	return (await history()).showCommand(ctx, id);
}

async function changeSettings(core: Orchestrator, ctx: ExtensionCommandContext): Promise<string[]> {
	const lines = await (await menu()).settingsMenu(ctx, core.services.host.store);
	await core.afterMove("other");
	return lines;
}

async function retireCheckpoint(core: Orchestrator): Promise<string[]> {
	const { host, replayer } = core.services;
	if (!replayer.retire(host.branch.compaction?.id, "you asked for it"))
		return ["This branch has no checkpoint in use."];
	await core.afterMove("other");
	return ["The checkpoint is retired. This branch uses its text summary from here on."];
}
