import type { CompactionEntry, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import type { SlotState } from "../core/policy/snapshot.ts";
import { type Details, readDetails } from "../storage/details.ts";
import { notesOf } from "../storage/notes.ts";
import { readSavedResults } from "../storage/result.ts";
import { inputTokens } from "../tokens.ts";
import {
	type Charge,
	type Cost,
	chargesOf,
	costOf,
	describeCharges,
	describeCost,
	spentOn,
	usageOfCompaction,
} from "./charges.ts";
import { counted, duration, money, roughly, row, rows, table } from "./format.ts";

export interface Compaction {
	entry: CompactionEntry;
	/** Set if this extension wrote it. */
	details: Details | undefined;
	tokensAfter: number | undefined;
	cost: Cost | undefined;
}

type Session = Pick<ExtensionContext, "sessionManager" | "modelRegistry">;

const UNKNOWN = "?";
const REASONS = new Map([
	["threshold", "threshold"],
	["overflow", "overflow"],
	["manual", "manual"],
	["compactAt", "compactAt"],
	["compactWhenIdle", "break"],
]);
const HEADINGS = ["#", "Form", "Why", "Before", "After", "Waited"];
const Cancelled = Type.Object({ requests: Type.Integer({ minimum: 0 }) });

/** The compactions on the branch, oldest first. */
export function readCompactions({ sessionManager, modelRegistry }: Session): Compaction[] {
	const compactions: Compaction[] = [];
	let provider = "";
	for (const entry of sessionManager.getBranch()) {
		if (entry.type === "model_change") provider = entry.provider;
		if (entry.type === "compaction") {
			const details = readDetails(entry.details);
			const usage = usageOfCompaction(entry);
			const cost = usage && costOf(modelRegistry, [{ provider, usage }]);
			compactions.push({ entry, details, tokensAfter: details?.tokensAfter, cost });
		}
		if (entry.type !== "message" || entry.message.role !== "assistant") continue;
		provider = entry.message.provider;
		// Only our compactions save the size that they leave. For others, the next request shows it.
		const last = compactions.at(-1);
		if (last && entry.message.usage) last.tokensAfter ??= inputTokens(entry.message.usage) || undefined;
	}
	return compactions;
}

/**
 * A row for each compaction. The columns for dollars and for a subscription's tokens appear only if they are needed.
 */
export function tabulate(compactions: Compaction[]): string[] {
	if (compactions.length === 0) return [];
	const total = totalCost(compactions);
	const hasTokens = total.cached + total.fresh > 0;
	const hasDollars = total.dollars > 0 || !hasTokens;
	const costCells = (dollars: string, ...tokens: string[]): string[] => [
		...(hasDollars ? [dollars] : []),
		...(hasTokens ? tokens : []),
	];
	const cells = compactions.map(({ entry, details, tokensAfter, cost }, index) => [
		String(index + 1),
		formOf(entry, details),
		REASONS.get(details?.reason ?? "") ?? UNKNOWN,
		sizeOf(entry.tokensBefore),
		sizeOf(tokensAfter),
		details ? duration(details.waitedMs) : UNKNOWN,
		...(cost
			? costCells(
					cost.dollars ? money(cost.dollars) : "-",
					...[cost.cached, cost.fresh].map((n) => (cost.dollars ? "-" : roughly(n))),
				)
			: costCells(UNKNOWN, UNKNOWN, UNKNOWN)),
	]);
	return table([[...HEADINGS, ...costCells("Cost", "Cached", "Fresh")], ...cells], HEADINGS.indexOf("Before"));
}

export function describeTotal(compactions: Compaction[]): string {
	const unpriced = compactions.filter(({ cost }) => !cost).length;
	const parts = [
		counted(compactions.length, "compaction"),
		unpriced < compactions.length && describeCost(totalCost(compactions)),
		unpriced > 0 && `${unpriced} of unknown cost`,
	];
	return parts.filter(Boolean).join(", ");
}

export function describeTimeSaved(compactions: Compaction[]): string | undefined {
	const timed = compactions.flatMap(({ details }) => details ?? []);
	if (timed.length === 0) return undefined;
	const waited = sum(timed.map(({ waitedMs }) => waitedMs));
	const saved = sum(timed.map(({ elapsedMs, waitedMs }) => Math.max(0, elapsedMs - waitedMs)));
	return `${duration(saved)} done in the background; you waited ${duration(waited)}`;
}

/** What `notify` says of the compaction that was just saved. */
export function describeNewest(session: Session): string | undefined {
	const newest = readCompactions(session).at(-1);
	return newest && describeInOneLine(newest);
}

/** With the extension's name before it, this fits into 80 columns. */
export function describeInOneLine({ entry, details, tokensAfter, cost }: Compaction): string {
	const sizes = `${sizeOf(entry.tokensBefore)} to ${sizeOf(tokensAfter)}`;
	const waited = `waited ${details ? duration(details.waitedMs) : UNKNOWN}`;
	if (cost && !cost.dollars) return `${sizes}, ${waited}, ${describeCost(cost, "")}`;
	return `${sizes} tokens, ${waited}, cost ${cost ? describeCost(cost) : "unknown"}`;
}

function totalCost(compactions: Compaction[]): Cost {
	const totalOf = (part: keyof Cost): number => sum(compactions.map(({ cost }) => cost?.[part] ?? 0));
	return { dollars: totalOf("dollars"), cached: totalOf("cached"), fresh: totalOf("fresh") };
}

function sizeOf(tokens: number | undefined): string {
	return tokens ? roughly(tokens) : UNKNOWN;
}

function formOf({ fromHook }: CompactionEntry, details: Details | undefined): string {
	if (details) return details.checkpoint ? "checkpoint" : "summary";
	return fromHook ? "another's" : "Pi's";
}

/** The costs that belong to no compaction entry, on any branch of the session. */
export function describeOtherCosts({ sessionManager, modelRegistry }: Session, slot: SlotState): string[] {
	const entries = sessionManager.getEntries();
	const unused = [...spentOn(entries, "compaction_unused"), ...unusedResults(entries, slot)];
	const cancelled = sum(
		notesOf(entries, "cancelled").map((data) => (Value.Check(Cancelled, data) ? data.requests : 0)),
	);
	const wasted = [
		unused.length > 0 && describeCharges(modelRegistry, unused),
		cancelled > 0 && `${counted(cancelled, "cancelled request")} of unknown cost`,
	];
	const others = spentOn(entries, "compaction_check", "compaction_rebuild");
	return [
		row("Unused work", wasted.filter(Boolean).join(", and ") || "none"),
		...rows(
			"Other costs",
			others.length > 0 && `${describeCharges(modelRegistry, others)} for checks and rebuilt summaries`,
		),
	];
}

/** The cost of the prepared results that were never applied, except the one that is still waiting in the slot. */
function unusedResults(entries: SessionEntry[], slot: SlotState): Charge[] {
	const used = new Set(entries.map((entry) => entry.type === "compaction" && readDetails(entry.details)?.preparedId));
	if (slot.type === "ready") used.add(slot.savedId);
	if (slot.type === "offered") used.add(readDetails(slot.details)?.preparedId);
	return readSavedResults({ entries })
		.filter(({ id }) => !used.has(id))
		.flatMap(({ result }) => chargesOf(result));
}

function sum(numbers: number[]): number {
	return numbers.reduce((total, number) => total + number, 0);
}
