import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Orchestrator } from "../core/orchestrator.ts";
import { lazy } from "../lazy.ts";
import { readCompacted } from "../storage/compacted.ts";
import { checkReport } from "./check-report.ts";
import { row } from "./format.ts";
import { ledgerReport } from "./ledger-report.ts";
import { readOutlook } from "./outlook.ts";
import { describeStatus } from "./status.ts";

// These need libraries that may not be installed.
const menu = lazy(() => import("./settings-menu.ts"));
const history = lazy(() => import("./search.ts"));

interface Subcommand {
	description: string;
	/** The name of its argument, if it takes one. */
	argument?: string;
	/** Returns the lines to show. */
	run(core: Orchestrator, ctx: ExtensionCommandContext, argument: string): Promise<string[]> | string[];
}

const NO_MODEL = "No model is selected.";

const SUBCOMMANDS = new Map<string, Subcommand>([
	["status", { description: "Whether it works, and when it compacts next", run: showStatus }],
	["ledger", { description: "Every compaction, its cost, and the settings in force", run: showLedger }],
	["check", { description: "Try this provider with a few small, billed requests", run: checkProvider }],
	["search", { description: "Find words in this conversation", argument: "WORDS", run: searchHistory }],
	["show", { description: "Read an entry that a search found", argument: "ID", run: showEntry }],
	["settings", { description: "Change a setting", run: changeSettings }],
	["retire", { description: "Stop using the checkpoint, and send the text summary", run: retireCheckpoint }],
	["help", { description: "List these commands", run: listCommands }],
]);

export function complete(prefix: string): { value: string; label: string; description: string }[] | null {
	// An exact match is not offered, since an open list would swallow the Enter that should run the command.
	const matches = [...SUBCOMMANDS].filter(([name]) => name.startsWith(prefix) && name !== prefix);
	return matches.length > 0
		? matches.map(([name, { description }]) => ({ value: name, label: name, description }))
		: null;
}

export async function run(core: Orchestrator, args: string, ctx: ExtensionCommandContext): Promise<void> {
	const [, name, argument = ""] = /^(\S*)\s*(.*)$/s.exec(args.trim()) ?? [];
	const subcommand = SUBCOMMANDS.get(name || "status");
	if (!subcommand || (argument && !subcommand.argument)) {
		const forms = [...SUBCOMMANDS].map(formOf);
		return core.services.host.notices.alert(`Usage: /provider-compaction [${forms.join(" | ")}]`);
	}
	const lines = await subcommand.run(core, ctx, argument);
	if (lines.length > 0) core.services.host.notices.inform(...lines);
}

function formOf([name, { argument }]: [string, Subcommand]): string {
	return argument ? `${name} ${argument}` : name;
}

function listCommands(): string[] {
	const commands = [...SUBCOMMANDS].map((command) => row(formOf(command), command[1].description));
	return ["Type /provider-compaction and one of these:", ...commands];
}

async function showStatus({ services }: Orchestrator, { model }: ExtensionCommandContext): Promise<string[]> {
	return model ? describeStatus(await readOutlook(services, model)) : [NO_MODEL];
}

async function showLedger({ services }: Orchestrator, { model }: ExtensionCommandContext): Promise<string[]> {
	return model ? ledgerReport(services, model) : [NO_MODEL];
}

async function checkProvider({ services }: Orchestrator, { model }: ExtensionCommandContext): Promise<string[]> {
	if (!model) return [NO_MODEL];
	services.host.notices.pin(...(await checkReport(services, model)));
	return [];
}

async function searchHistory(_core: Orchestrator, ctx: ExtensionCommandContext, words: string): Promise<string[]> {
	return (await history()).searchCommand(ctx, words);
}

async function showEntry(_core: Orchestrator, ctx: ExtensionCommandContext, id: string): Promise<string[]> {
	return (await history()).showCommand(ctx, id);
}

async function changeSettings(core: Orchestrator, ctx: ExtensionCommandContext): Promise<string[]> {
	const { host, registry } = core.services;
	const lines = await (await menu()).settingsMenu(ctx, host.store, registry, host.piSettings);
	await core.afterMove("other");
	return lines;
}

async function retireCheckpoint(core: Orchestrator, ctx: ExtensionCommandContext): Promise<string[]> {
	const { host, replayer } = core.services;
	const compacted = readCompacted(host.branch);
	if (!compacted?.checkpoint || compacted.retired !== undefined) return ["This branch has no checkpoint in use."];

	const effect = "The model gets the text summary in its place, which may hold less. This branch cannot undo that.";
	if (ctx.mode === "tui" && !(await ctx.ui.confirm("Retire the checkpoint?", effect))) {
		return ["The checkpoint stays in use."];
	}
	if (!replayer.retire(compacted.entry.id, "you asked for it")) return ["That checkpoint is no longer in use."];
	// Otherwise, if the user has gone back to an earlier point, the journal would hold the note back and lose it at exit.
	host.journal.flush();
	await core.afterMove("other");
	return ["The checkpoint is retired. This branch uses its text summary from here on."];
}
