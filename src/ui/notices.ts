import { setImmediate } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Notices } from "../core/pi/notices.ts";
import { printableLine } from "../printable.ts";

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
	let shownSize: string | undefined;
	let kept: string[] = [];

	const show = (level: "info" | "warning", lines: string[]): void => {
		if (closed.aborted) return;
		const columns = ctx.mode === "tui" ? process.stdout.columns - PADDING : !ctx.hasUI && process.stderr.columns;
		const text = `${NAME}: ${lines.flatMap((line) => wrapUnderValue(printableLine(line), columns || Infinity)).join("\n")}`;
		// Print and JSON modes have no UI, and their standard output belongs to the answer.
		if (ctx.hasUI) ctx.ui.notify(text, level);
		else process.stderr.write(`${text}\n`);
	};
	const alert = (text: string): void => {
		kept.push(text);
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
			const cleared = kept.splice(0);
			if (!closed.aborted && ctx.mode === "tui") {
				await Promise.allSettled([announced]);
				await setImmediate();
				for (const text of cleared) show("warning", [text]);
			}
			if (news) show("info", [news]);
		},
		showSize(size) {
			const text = size && `${Math.round(size.tokens / 1000)}k/${Math.round(size.limit / 1000)}k`;
			if (text === shownSize || closed.aborted) return;
			shownSize = text;
			ctx.ui.setStatus(`${NAME}-size`, text);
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
