import { setImmediate } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Notices } from "../core/pi/notices.ts";
import { lazy } from "../lazy.ts";
import { printableLine } from "../printable.ts";
import { layOut, NAME } from "./layout.ts";

const ledger = lazy(() => import("./ledger.ts"));

/** Nothing is shown once the session has ended, since its context then throws. */
export function createNotices(ctx: ExtensionContext, closed: AbortSignal): Notices {
	const seen = new Set<string>();
	const parts: Partial<Record<Parameters<Notices["setStatus"]>[0], string | undefined>> = {};
	let status: string | undefined;
	let shownSize: string | undefined;
	let kept: string[] = [];

	/** A report that is still the last thing in the terminal's chat, and the entry that it follows. */
	let pinned: { text: string; afterId: string | undefined } | undefined;

	const lastShownId = (): string | undefined =>
		ctx.sessionManager.getBranch().findLast(({ type }) => type !== "custom" && type !== "usage")?.id;
	const render = (lines: string[]): string =>
		layOut(lines, (ctx.mode === "tui" ? process.stdout.columns : !ctx.hasUI && process.stderr.columns) || Infinity);
	const show = (level: "info" | "warning", lines: string[]): void => {
		if (closed.aborted) return;
		if (pinned && (level === "warning" || pinned.afterId !== lastShownId())) pinned = undefined;
		// The terminal overwrites an info notice with the next one, so a pinned one is written again.
		const text = (pinned ? `${pinned.text}\n\n` : "") + render(lines);
		// Print and JSON modes have no UI, and their standard output belongs to the answer.
		if (ctx.hasUI) ctx.ui.notify(text, level);
		else process.stderr.write(`${text}\n`);
	};
	const showAfterRedraw = async (announced: Promise<unknown>, warnings: string[], news?: string): Promise<void> => {
		if (!closed.aborted && ctx.mode === "tui") {
			await Promise.allSettled([announced]);
			await setImmediate();
			for (const text of warnings) show("warning", [text]);
		}
		if (news) show("info", [news]);
	};
	const alert = (text: string): void => {
		kept.push(text);
		show("warning", [text]);
	};
	return {
		alert,
		inform: (...lines) => show("info", lines),
		pin(...lines) {
			pinned = undefined;
			show("info", lines);
			if (!closed.aborted && ctx.mode === "tui") pinned = { text: render(lines), afterId: lastShownId() };
		},
		warnOnce(text) {
			// Two warnings that differ only in a request id or the like count as the same.
			const key = text.replace(/\b(?=[\w-]*\d)[\w-]{20,}/g, "");
			if (!seen.has(key)) alert(text);
			seen.add(key);
		},
		keepWarnings() {
			kept = [];
		},
		async afterCompaction(announced, isReported) {
			const { describeNewest } = isReported ? await ledger() : {};
			// Not awaited: `announced` settles only after this has returned.
			if (!closed.aborted) void showAfterRedraw(announced, kept.splice(0), describeNewest?.(ctx));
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
