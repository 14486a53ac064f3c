import { retire } from "../core/replay/healing.ts";
import type { Session } from "../core/session.ts";
import { readBranch } from "../storage/branch.ts";
import { readCompacted } from "../storage/compacted.ts";
import { checkReport } from "./check-report.ts";
import { statusReport } from "./status-report.ts";

interface Subcommand {
	description: string;
	run(session: Session): Promise<string[]> | string[];
}

const SUBCOMMANDS = new Map<string, Subcommand>([
	["status", { description: "Route, last compaction and settings", run: statusReport }],
	["check", { description: "Try this route with a small, billed call", run: checkReport }],
	["retire", { description: "Use the text summary from here on", run: retireCheckpoint }],
]);

export function complete(prefix: string): { value: string; label: string; description: string }[] | null {
	// An open list would take the Enter that is meant to run a finished command.
	const matches = [...SUBCOMMANDS].filter(([name]) => name.startsWith(prefix) && name !== prefix);
	return matches.length > 0
		? matches.map(([name, { description }]) => ({ value: name, label: name, description }))
		: null;
}

export async function run(session: Session, args: string): Promise<void> {
	const subcommand = SUBCOMMANDS.get(args.trim() || "status");
	if (!subcommand) return session.notices.alert(`Usage: /provider-compaction [${[...SUBCOMMANDS.keys()].join(" | ")}]`);
	const lines = await subcommand.run(session);
	if (!session.isClosed) session.notices.inform(...lines);
}

function retireCheckpoint(session: Session): string[] {
	const compacted = readCompacted(readBranch(session.ctx.sessionManager));
	if (!compacted?.checkpoint || !retire(session, compacted.entry.id, "you asked for it")) {
		return ["This branch has no checkpoint in use."];
	}
	// It was built on the checkpoint, and would bring it back.
	session.discardPrepared("the checkpoint was retired");
	return ["The checkpoint is retired. This branch uses its text summary from here on."];
}
