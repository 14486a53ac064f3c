import { nextCompactionAt, whyNotAhead, whyNotWhenIdle } from "../core/policy/decide.ts";
import { startingPoint } from "../core/policy/forecast.ts";
import type { Snapshot } from "../core/policy/snapshot.ts";
import { compactAtTokens } from "../settings/compact-at.ts";
import { roughly, row, rows, timeAgo } from "./format.ts";
import { clipToRows } from "./layout.ts";
import { describeTotal } from "./ledger.ts";
import { type Outlook, whyNotCompactionModel } from "./outlook.ts";

/** Half the height of a standard terminal. The ledger gives in full whatever is cut to fit. */
const SCREEN = { rows: 12, columns: 80 };

/** Whether it works, what the model has now, and when the next compaction comes. */
export function describeStatus(outlook: Outlook): string[] {
	const { snapshot, compactions } = outlook;
	const isOurs = !snapshot.leftToOthers;
	const lines = [
		describeVerdict(outlook),
		row("Model has", describeHistory(outlook)),
		...rows("Compacts", describeNextCompaction(snapshot), describeUnmetCompactAt(snapshot)),
		...rows("Prepared", isOurs && snapshot.autoCompacts && describePrepared(outlook)),
		...rows("Over a break", (isOurs || snapshot.settings.compactWhenIdle !== false) && describeWhenIdle(snapshot)),
		...rows("Method", isOurs && describeMethod(outlook)),
		...rows("Other model", whyNotCompactionModel(snapshot)),
		...rows("So far", compactions.length > 0 && describeTotal(compactions)),
		...rows("Last error", describeLastError(outlook)),
		row("More", "/provider-compaction ledger, settings or help"),
	];
	return clipToRows(lines, SCREEN.rows, SCREEN.columns);
}

export function describeVerdict({ snapshot, slot, whatIsOutOfReach }: Outlook): string {
	const { leftToOthers, autoCompacts } = snapshot;
	if (leftToOthers?.type === "off") return `Off, because ${leftToOthers.reason}. Pi compacts alone.`;
	if (leftToOthers) return `Standing by: ${leftToOthers.reason}.`;
	if (slot.type === "failed") return "The last summary failed. Nothing is lost.";
	if (whatIsOutOfReach) return `Partly working. Update this extension: Pi hides ${whatIsOutOfReach}.`;
	return autoCompacts ? "Working." : "Working, but only when you run /compact.";
}

function describeHistory({ snapshot: { compacted, contextTokens, native }, replay }: Outlook): string {
	if (!compacted || !replay) return `the whole conversation, ${roughly(contextTokens)} tokens`;
	const size = `${roughly(contextTokens)} tokens`;
	if (replay.type === "checkpoint") {
		return `a checkpoint${replay.besideSummary ? ", a summary" : ""} and the recent messages, ${size}`;
	}
	const summary = compacted.summary === undefined ? "a summary that will be rebuilt" : "a summary";
	const failure = native.type === "adapter" && compacted.details?.fallbackReason;
	const note = compacted.checkpoint ? replay.why : failure && `it has no checkpoint (${failure})`;
	return `${summary} and the recent messages, ${size}${note ? `; ${note}` : ""}`;
}

export function describeNextCompaction(snapshot: Snapshot): string {
	const { autoCompacts, contextTokens, compactAt, threshold } = snapshot;
	if (!autoCompacts) return "only on /compact, as Pi's automatic compaction is off";
	if (threshold <= 0) return "at a size that is not known yet";
	const limit = nextCompactionAt(snapshot);
	const size = `${roughly(limit)} tokens${limit === compactAt ? ' ("compactAt")' : ""}`;
	return contextTokens < limit
		? `at about ${size}, ${roughly(limit - contextTokens)} from now`
		: `soon, as the context has passed ${size}`;
}

export function describeUnmetCompactAt(snapshot: Snapshot): string | undefined {
	const { settings, compactAt, autoCompacts } = snapshot;
	if (settings.compactAt === false || (autoCompacts && nextCompactionAt(snapshot) === compactAt)) return undefined;
	return `"compactAt" has no effect, because ${whyUnmet(snapshot, "compactAt") ?? whyNotAhead(snapshot)}`;
}

export function describeWhenIdle(snapshot: Snapshot): string {
	const { settings, compactWhenIdle = 0 } = snapshot;
	if (settings.compactWhenIdle === false) return 'nothing happens ("compactWhenIdle" is off)';
	const obstacle = whyUnmet(snapshot, "compactWhenIdle") ?? whyNotWhenIdle(snapshot);
	return obstacle
		? `"compactWhenIdle" has no effect, because ${obstacle}`
		: `compacts above ${roughly(compactWhenIdle)} tokens ("compactWhenIdle")`;
}

/** Why a size that the user has set is not in force, if it is not. */
function whyUnmet(snapshot: Snapshot, key: "compactAt" | "compactWhenIdle"): string | undefined {
	const { settings, model, threshold, leastSize, canCompactEarly } = snapshot;
	if (snapshot[key] !== undefined) return undefined;
	if (!canCompactEarly) return "this version of Pi cannot be asked to compact early";
	return (compactAtTokens(settings[key], model.contextWindow) ?? 0) >= threshold
		? `Pi compacts at ${roughly(Math.max(0, threshold))} anyway`
		: `it must be at least ${Math.ceil(leastSize / 1000)}k`;
}

export function describePrepared({ snapshot, slot }: Outlook): string {
	if (slot.type === "running") return "being made now";
	if (slot.type === "failed") return "not yet, but it will be tried again";
	if (slot.type !== "empty") {
		return slot.job.coverage.idleAt === undefined ? "ready, so you will not wait" : "ready for after this break";
	}
	const obstacle = whyNotAhead(snapshot);
	if (obstacle) return `not in advance, because ${obstacle}`;
	const start = startingPoint(snapshot);
	return `in the background, ${snapshot.contextTokens < start ? `from about ${roughly(start)} tokens` : "after a coming reply"}`;
}

/** What the next compaction will make. */
function describeMethod({ snapshot, slot, plan, isSummaryUsual }: Outlook): string {
	if (isSummaryUsual) return "a detailed text summary";
	// Far from the limit, a plan for now says little about the one that will be carried out.
	const planned = snapshot.contextTokens >= startingPoint(snapshot) && slot.type === "empty" ? plan?.native : undefined;
	const native = "result" in slot ? slot.result.native : (planned ?? snapshot.native);
	if (native.type !== "declined") return "the provider's checkpoint, and a text summary";
	return `a text summary${native.reason ? `; no checkpoint: ${native.reason}` : ""}`;
}

export function describeLastError({ lastError, snapshot }: Outlook): string | undefined {
	return lastError && `${timeAgo(snapshot.now - lastError.at)}: ${lastError.text}`;
}
