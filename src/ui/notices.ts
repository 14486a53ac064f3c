import { setImmediate } from "node:timers/promises";
import type { CompactionEntry, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Notices } from "../core/pi/notices.ts";
import { printableLine } from "../printable.ts";
import { readBranch } from "../storage/branch.ts";
import { isObject } from "../strings.ts";

const NAME = "provider-compaction";
/** What precedes a row's value: its indentation, and a label that ends in two spaces or more. */
const MARGIN = /^ +(\S.{0,11}? {2,})?/;
const LEAST_VALUE_WIDTH = 20;
/** Pi pads a notice by one column on each side. */
const PADDING = 2;

/** Nothing is shown once the session has ended, since its context then throws. */
export function createNotices(ctx: ExtensionContext, closed: AbortSignal): Notices {
	const seen = new Set<string>();
	const parts: Partial<Record<Parameters<Notices["setStatus"]>[0], string | undefined>> = {};
	let status: string | undefined;
	let kept: { text: string; after: CompactionEntry | undefined }[] = [];
	const newestCompaction = (): CompactionEntry | undefined =>
		closed.aborted ? undefined : readBranch(ctx.sessionManager).compaction;

	const show = (level: "info" | "warning", lines: string[]): void => {
		if (closed.aborted) return;
		const columns = ctx.mode === "tui" ? process.stdout.columns - PADDING : !ctx.hasUI && process.stderr.columns;
		const text = `${NAME}: ${lines.flatMap((line) => wrapUnderValue(printableLine(line), columns || Infinity)).join("\n")}`;
		// Print and JSON modes have no UI, and their standard output belongs to the answer.
		if (ctx.hasUI) ctx.ui.notify(text, level);
		else process.stderr.write(`${text}\n`);
	};
	const alert = (text: string): void => {
		kept.push({ text, after: newestCompaction() });
		show("warning", [text]);
	};
	return {
		alert,
		inform: (...lines) => show("info", lines),
		warnOnce(text) {
			// Request ids and the like do not make a warning a new one.
			const key = text.replace(/\b(?=[\w-]*\d)[\w-]{20,}/g, "");
			if (!seen.has(key)) alert(text);
			seen.add(key);
		},
		keepWarnings() {
			kept = [];
		},
		async afterCompaction(announced, news) {
			// Pi redraws at once for an entry that is added at the end of a turn, so later warnings are still there.
			const newest = newestCompaction();
			const isRedrawn = isObject(newest?.details) && newest.details.reason === "compactAt";
			const cleared = kept.splice(0).filter(({ after }) => !isRedrawn || after !== newest);
			if (!closed.aborted && ctx.mode === "tui") {
				await Promise.allSettled([announced]);
				await setImmediate();
				for (const { text } of cleared) show("warning", [text]);
			}
			if (news) show("info", [news]);
		},
		setStatus(part, text) {
			parts[part] = text;
			const next = parts.activity ?? parts.slot ?? parts.history;
			if (next === status || closed.aborted) return;
			status = next;
			ctx.ui.setStatus(NAME, status && printableLine(status));
		},
	};
}

/** The terminal would wrap a long row back to its first column, among the labels. */
function wrapUnderValue(line: string, columns: number): string[] {
	const margin = MARGIN.exec(line)?.[0];
	if (!margin || columns - margin.length < LEAST_VALUE_WIDTH) return [line];
	return wrapTextWithAnsi(line.slice(margin.length), columns - margin.length).map(
		(part, index) => (index === 0 ? margin : " ".repeat(margin.length)) + part,
	);
}
