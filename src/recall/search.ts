import { BYTES_PER_TOKEN, excerpt } from "../clip.ts";
import { type Archive, describe, type Item } from "./archive.ts";
import { textOf } from "./passage.ts";
import { termsOf } from "./query.ts";
import { type Hit, rank, type Sought } from "./rank.ts";

export const SEARCH_TOKENS = 2000;

const HITS_PER_PAGE = 10;
const EXCERPT_BYTES = 480;
/** How much of an excerpt comes before the match. */
const LEAD_IN = 60;
/** What is kept free for the lines around the hits. */
const FRAME_BYTES = 600;
/** A hit that scores less than this share of the best one is noise. */
const WEAKEST = 0.4;
/** A match this far into its entry is worth reading from there. */
const DEEP = 2000;
const NAMED_WORDS_BYTES = 120;

export interface Findings {
	hits: { title: string; text: string }[];
	/** How many hits come before these. */
	skipped: number;
	hasMore: boolean;
	/** What the hits do not show. */
	notes: string[];
}

/** One page of hits in the compacted part of the branch. An offset past the last hit gives none. */
export function search(archive: Archive, query: string, offset: number, tokens: number): Findings {
	const { sought, hits } = rank(archive.items, termsOf(query));
	const findings: Findings = { hits: [], skipped: 0, hasMore: false, notes: [] };
	const betterInContext: Item[] = [];
	let room = tokens * BYTES_PER_TOKEN - FRAME_BYTES;
	let best: number | undefined;
	for (const hit of hits) {
		if (hit.score < (best ?? 0) * WEAKEST) break;
		if (!hit.item.isCompacted) {
			if (best === undefined) betterInContext.push(hit.item);
			continue;
		}
		best ??= hit.score;
		if (findings.skipped < offset) {
			findings.skipped++;
			continue;
		}
		const shown = show(hit);
		room -= Buffer.byteLength(shown.title + shown.text);
		findings.hasMore = findings.hits.length === HITS_PER_PAGE || (room < 0 && findings.hits.length > 0);
		if (findings.hasMore) break;
		findings.hits.push(shown);
	}

	if (best !== undefined) findings.notes.push(...caveats(archive, sought, betterInContext));
	else if (betterInContext.length > 0) findings.notes.push("The only matches are still in context, not compacted.");
	else findings.notes.push("Nothing matches. Try other words that the text itself would contain.");
	return findings;
}

function show({ item, at }: Hit): Findings["hits"][number] {
	return {
		title: describe(item) + (at > DEEP ? `, at offset ${at - LEAD_IN}` : ""),
		text: excerpt(textOf(item.passage), Math.max(0, at - LEAD_IN), EXCERPT_BYTES),
	};
}

function caveats({ items }: Archive, sought: Sought[], betterInContext: Item[]): string[] {
	const notes: string[] = [];
	const missing = sought.flatMap(({ word, inCompacted }) => (word && inCompacted === 0 ? [word] : []));
	if (missing.length > 0) notes.push(`No compacted entry has: ${excerpt(missing.join(" "), 0, NAMED_WORDS_BYTES)}`);
	// The newest prompt usually asks the question, in the very words of the query.
	const question = items.findLast(({ message }) => message.role === "user");
	const better = betterInContext.find((item) => item !== question);
	if (better) notes.push(`A better or newer match is still in context: ${describe(better)}`);
	return notes;
}

export function countOf({ hits, hasMore }: Findings): string {
	if (hits.length === 0) return "no compacted match";
	return hits.length === 1 && !hasMore ? "1 match" : `${hits.length}${hasMore ? "+" : ""} matches`;
}

/** The count is the same for every query, so it tells nothing about what is hidden. */
export function withheldNote({ withheld: { size } }: Archive): string[] {
	const count = size === 1 ? "1 entry is" : `${size} entries are`;
	return size > 0 ? [`${count} withheld, because another extension hides or alters what they say.`] : [];
}
