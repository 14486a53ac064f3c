import { readAlgal } from "./algal.ts";
import { readNarumitw } from "./narumitw.ts";
import { readNijaru } from "./nijaru.ts";
import type { Importer } from "./window.ts";

const IMPORTERS: readonly Importer[] = [readNijaru, readNarumitw, readAlgal];

/**
 * Other extensions' placeholder summaries. Matching the wording works even if the details are lost or in an unknown
 * format.
 */
const PLACEHOLDERS: readonly RegExp[] = [
	/^This context was compacted using/,
	/^OpenAI remote compaction applied for /,
	/^\[Remote Responses compaction checkpoint\]/,
	/^\[OpenAI native compaction checkpoint\]/,
	/^Codex encrypted compaction item\.$/,
	/^.{0,120} stores the older history opaquely\./,
];

export const readImported: Importer = (entry, entries) => {
	const contents = IMPORTERS.map((read) => read(entry, entries)).find(Boolean);
	const summary = contents ? contents.summary : entry.summary;
	if (!PLACEHOLDERS.some((placeholder) => placeholder.test(summary ?? ""))) return contents;
	return { importedFrom: "another extension", checkpoint: undefined, ...contents, summary: undefined };
};
