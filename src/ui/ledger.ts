import type { CompactionEntry, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import type { SlotState } from "../core/policy/snapshot.ts";
import { type Details, readDetails } from "../storage/details.ts";
import { notesOf } from "../storage/notes.ts";
import { readSavedResults } from "../storage/result.ts";
import { inputTokens } from "../tokens.ts";
import { type Charge, chargesOf, describeCharges, spentOn, usageOfCompaction } from "./charges.ts";
import { counted, duration, roughly, row, table } from "./format.ts";

interface Compaction {
	entry: CompactionEntry;
	/** Set if this extension wrote it. */
	details: Details | undefined;
	tokensAfter: number | undefined;
	charges: Charge[];
}

const UNKNOWN = "?";
const REASONS = ["threshold", "overflow", "manual", "compactAt", "compactWhenIdle"];
const HEADINGS = ["#", "Form", "Why", "Before", "After", "Waited", "Cost"];
const Cancelled = Type.Object({ requests: Type.Integer({ minimum: 0 }) });

/** A row for each compaction on the branch, and their totals. */
export function describeCompactions(ctx: ExtensionContext): string[] {
	const compactions = readCompactions(ctx.sessionManager.getBranch());
	if (compactions.length === 0) return [];
	const cells = compactions.map(({ entry, details, tokensAfter, charges }, index) => [
		String(index + 1),
		formOf(entry, details),
		REASONS.find((reason) => reason === details?.reason) ?? UNKNOWN,
		entry.tokensBefore > 0 ? roughly(entry.tokensBefore) : UNKNOWN,
		tokensAfter === undefined ? UNKNOWN : roughly(tokensAfter),
		details ? duration(details.waitedMs) : UNKNOWN,
		charges.length > 0 ? describeCharges(ctx, charges) : UNKNOWN,
	]);
	return [...table([HEADINGS, ...cells], HEADINGS.indexOf("Before")), ...describeTotals(ctx, compactions), ""];
}

function describeTotals(ctx: ExtensionContext, compactions: Compaction[]): string[] {
	const charges = compactions.flatMap((compaction) => compaction.charges);
	const unpriced = compactions.filter((compaction) => compaction.charges.length === 0).length;
	const total = [
		counted(compactions.length, "compaction"),
		charges.length > 0 && describeCharges(ctx, charges),
		unpriced > 0 && `${unpriced} of unknown cost`,
	];
	const timed = compactions.flatMap(({ details }) => details ?? []);
	const waited = sum(timed.map(({ waitedMs }) => waitedMs));
	const saved = sum(timed.map(({ elapsedMs, waitedMs }) => Math.max(0, elapsedMs - waitedMs)));
	const time = `${duration(saved)} done in the background; you waited ${duration(waited)}`;
	return [row("Total", total.filter(Boolean).join(", ")), ...(timed.length > 0 ? [row("Time saved", time)] : [])];
}

function formOf({ fromHook }: CompactionEntry, details: Details | undefined): string {
	if (details) return details.checkpoint ? "checkpoint" : "summary";
	return fromHook ? "another's" : "Pi's";
}

function readCompactions(branch: readonly SessionEntry[]): Compaction[] {
	const compactions: Compaction[] = [];
	let provider = "";
	for (const entry of branch) {
		if (entry.type === "model_change") provider = entry.provider;
		if (entry.type === "compaction") {
			const details = readDetails(entry.details);
			const usage = usageOfCompaction(entry);
			const charges = usage ? [{ provider, usage }] : [];
			compactions.push({ entry, details, tokensAfter: details?.tokensAfter, charges });
		}
		if (entry.type !== "message" || entry.message.role !== "assistant") continue;
		provider = entry.message.provider;
		// Others do not record what they leave, but the next request shows it.
		const last = compactions.at(-1);
		if (last && entry.message.usage) last.tokensAfter ??= inputTokens(entry.message.usage) || undefined;
	}
	return compactions;
}

/** What was spent on no compaction, on any branch of the session. */
export function describeOtherCosts(ctx: ExtensionContext, slot: SlotState): string[] {
	const entries = ctx.sessionManager.getEntries();
	const unused = [...spentOn(entries, "compaction_unused"), ...unusedResults(entries, slot)];
	const cancelled = sum(
		notesOf(entries, "cancelled").map((data) => (Value.Check(Cancelled, data) ? data.requests : 0)),
	);
	const wasted = [
		unused.length > 0 && describeCharges(ctx, unused),
		cancelled > 0 && `${counted(cancelled, "cancelled request")} of unknown cost`,
	];
	const others = spentOn(entries, "compaction_check", "compaction_rebuild");
	return [
		row("Unused work", wasted.filter(Boolean).join(", and ") || "none"),
		...(others.length > 0
			? [row("Other costs", `${describeCharges(ctx, others)} for checks and rebuilt summaries`)]
			: []),
	];
}

/** The prepared results that no compaction was made from, but for the one that is waiting its turn. */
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
