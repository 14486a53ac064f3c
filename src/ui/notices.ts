import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Notices } from "../core/session.ts";

const NAME = "provider-compaction";

export function createNotices(ctx: ExtensionContext): Notices {
	const shown = new Set<string>();
	const show = (level: "info" | "warning", lines: string[]): void => {
		const text = `${NAME}: ${lines.map(printable).join("\n")}`;
		// Print and JSON modes have no UI, and their standard output belongs to the answer.
		if (ctx.hasUI) ctx.ui.notify(text, level);
		else process.stderr.write(`${text}\n`);
	};
	return {
		alert: (text) => show("warning", [text]),
		inform: (...lines) => show("info", lines),
		setStatus: (text) => ctx.ui.setStatus(NAME, text && printable(text)),
		warnOnce(text) {
			// Request ids and the like do not make a warning a new one.
			const key = text.replace(/\b(?=[\w-]*\d)[\w-]{20,}/g, "");
			if (!shown.has(key)) show("warning", [text]);
			shown.add(key);
		},
	};
}

/** Text from a provider or a file must not move the cursor, set the title or reorder the line. */
function printable(text: string): string {
	return stripVTControlCharacters(text).replace(/[\p{Cc}\p{Bidi_Control}]/gu, " ");
}
