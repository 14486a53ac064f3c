import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readArchive } from "./archive.ts";
import { oneLine } from "./row.ts";
import { countOf, SEARCH_TOKENS, search, withheldNote } from "./search.ts";

/** The first page of what the tool finds for these words, as lines for the user. */
export function searchReport(_pi: ExtensionAPI, ctx: ExtensionContext, words: string): string[] {
	if (!words.trim()) return ["Say what to look for: /provider-compaction search WORDS"];
	const archive = readArchive(ctx.sessionManager);
	const findings = search(archive, words, 0, SEARCH_TOKENS);
	const { hits, hasMore, notes } = findings;
	return [
		countOf(findings),
		...hits.flatMap(({ title, text }) => [oneLine(title), `  ${oneLine(text)}`]),
		...(hasMore ? ["There are more matches. Add words to narrow the search."] : []),
		...[...notes, ...withheldNote(archive)].map(oneLine),
	];
}
