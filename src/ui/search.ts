import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { truncateToWidth } from "@earendil-works/pi-tui";
import { describe, readArchive } from "../recall/archive.ts";
import { readingOf } from "../recall/page.ts";
import { oneLine } from "../recall/row.ts";
import { countOf, SEARCH_TOKENS, search, withheldNote } from "../recall/search.ts";

/** Two lines of a narrow terminal. The match is near the start of an excerpt. */
const EXCERPT_COLUMNS = 140;

export async function searchCommand(ctx: ExtensionCommandContext, words: string): Promise<string[]> {
	if (!words.trim()) return ["Say what to look for: /provider-compaction search WORDS"];
	const archive = readArchive(ctx.sessionManager);
	const findings = search(archive, words, 0, SEARCH_TOKENS);
	const { hits, hasMore, notes } = findings;
	const fit = (line: string): string => (ctx.mode === "tui" ? truncateToWidth(line, EXCERPT_COLUMNS, "…") : line);
	return [
		countOf(findings),
		...hits.flatMap(({ title, text }) => [oneLine(title), fit(`  ${oneLine(text)}`)]),
		...(hasMore ? ["There are more matches. Add words to narrow the search."] : []),
		...[...notes, ...withheldNote(archive)].map(oneLine),
	];
}

export async function showCommand(ctx: ExtensionCommandContext, id: string): Promise<string[]> {
	if (!id.trim()) return ["Say which entry to show: /provider-compaction show ID"];
	const archive = readArchive(ctx.sessionManager);
	const item = archive.items.find(({ entry }) => entry.id === id);
	if (!item) return ["No entry that can be shown has that id."];
	return [describe(item), ...readingOf(archive, item).text.split("\n")];
}
