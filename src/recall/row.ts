import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import { contentText } from "@earendil-works/pi-ai";
import {
	keyHint,
	type Theme,
	type ToolDefinition,
	type ToolRenderResultOptions,
	truncateToVisualLines,
} from "@earendil-works/pi-coding-agent";
import { RECALL_TOOL } from "../core/compaction/record-markup.ts";
import { printable } from "../printable.ts";

export interface Request {
	query?: string;
	id?: string;
	offset?: number;
}

export interface Details {
	/** A few words on what came back, for the collapsed row. */
	outcome: string;
}

type Component = ReturnType<NonNullable<ToolDefinition["renderCall"]>>;

const SHOWN_QUERY_LENGTH = 120;

export function renderCall({ query, id, offset }: Request, theme: Theme): Component {
	const words = [id, query && `"${query}"`, offset && `from ${offset}`].filter(Boolean).join(" ");
	const line = oneLine(words);
	const shown = line.length > SHOWN_QUERY_LENGTH ? `${line.slice(0, SHOWN_QUERY_LENGTH).toWellFormed()}…` : line;
	return wrapped(`${theme.fg("toolTitle", theme.bold(RECALL_TOOL))} ${theme.fg("accent", shown)}`);
}

export function renderResult(
	{ content, details }: AgentToolResult<Details | undefined>,
	{ expanded }: ToolRenderResultOptions,
	theme: Theme,
): Component {
	// Pi's own errors, such as a refused argument, come without details.
	if (expanded || !details?.outcome) return wrapped(theme.fg("toolOutput", printable(contentText(content))));
	return wrapped(`${theme.fg("muted", `${oneLine(details.outcome)},`)} ${keyHint("app.tools.expand", "to expand")}`);
}

export function oneLine(text: string): string {
	return printable(text).replace(/\s+/g, " ").trim();
}

function wrapped(text: string): Component {
	let last: { width: number; lines: readonly string[] } | undefined;
	return {
		render(width) {
			if (last?.width !== width) last = { width, lines: truncateToVisualLines(text, Infinity, width).visualLines };
			return last.lines;
		},
		invalidate() {
			last = undefined;
		},
	};
}
