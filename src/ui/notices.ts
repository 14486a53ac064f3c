import { setImmediate } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Notices } from "../core/host/notices.ts";

const NAME = "provider-compaction";

/** Nothing is shown once the session has ended, since its context then throws. */
export function createNotices(ctx: ExtensionContext, closed: AbortSignal): Notices {
	const seen = new Set<string>();
	const parts: Partial<Record<Parameters<Notices["setStatus"]>[0], string | undefined>> = {};
	let status: string | undefined;
	let kept: string[] = [];

	const show = (level: "info" | "warning", lines: string[]): void => {
		if (closed.aborted) return;
		const text = `${NAME}: ${lines.map(printable).join("\n")}`;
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
		setStatus(part, text) {
			parts[part] = text;
			const next = parts.activity ?? parts.slot ?? parts.history;
			if (next === status || closed.aborted) return;
			status = next;
			ctx.ui.setStatus(NAME, status && printable(status));
		},
	};
}

/** Text from a provider or a file must not move the cursor, set the title or reorder the line. */
function printable(text: string): string {
	return stripVTControlCharacters(text).replace(/[\p{Cc}\p{Bidi_Control}]/gu, " ");
}
