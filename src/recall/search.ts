import { BYTES_PER_TOKEN, excerpt, spanAt, stepBack } from "../clip.ts";
import { RECALL_TOOL } from "../core/compaction/record-markup.ts";
import { type Archive, describe, type Item, isShownWithCall, resultsOf, type View } from "./archive.ts";
import { textOf } from "./passage.ts";
import { parseQuery, type Query } from "./query.ts";
import { type Hit, Ranking } from "./rank.ts";

export const SEARCH_TOKENS = 1200;

const HITS_PER_PAGE = 5;
/** A page ends before a hit that scores less than this share of its first. */
const WEAKEST = 0.5;
const FIRST_EXCERPT_BYTES = 800;
const EXCERPT_BYTES = 380;
/** An excerpt starts up to this many bytes before its match, with a whole line if it can. */
const MOST_BEFORE = 160;
/** How far an excerpt may overrun its size to finish the entry or a line. */
const MOST_RUN_ON = 160;
/** What is kept free for the lines around the hits. */
const FRAME_BYTES = 500;
/** A match more than this many characters into its entry is listed with its offset. */
const DEEP = 2000;
/** A match that is still in the context is mentioned if it scores this share of the best hit. */
const NEARLY_AS_GOOD = 0.8;
const NAMED_WORDS_BYTES = 120;

export interface Findings {
	/** Each hit as a heading and an excerpt. */
	hits: string[];
	/** How many hits come before these. */
	skipped: number;
	hasMore: boolean;
	/**
	 * Remarks on what the hits do not show. They use only screened text, or a query could guess what a redactor removed.
	 */
	notes: string[];
}

/** One page of hits in the compacted part of the branch. An offset past the last hit gives none. */
export async function search(
	archive: Archive,
	view: View,
	{ words, offset, tokens }: { words: string; offset: number; tokens: number },
): Promise<Findings> {
	const query = parseQuery(words);
	const ranking = new Ranking(withoutQuestion(archive.items), query);
	const findings: Findings = { hits: [], skipped: 0, hasMore: false, notes: [] };
	const page: Hit[] = [];
	let room = tokens * BYTES_PER_TOKEN - FRAME_BYTES;
	for await (const hit of ranking.hits(view, ({ isCompacted }) => isCompacted)) {
		if (findings.skipped < offset) {
			findings.skipped++;
			continue;
		}
		const [first] = page;
		const bytes = first ? EXCERPT_BYTES : Math.min(room - MOST_RUN_ON, FIRST_EXCERPT_BYTES);
		const shown = await show(archive, view, hit, bytes);
		room -= Buffer.byteLength(shown);
		if (first) findings.hasMore = page.length === HITS_PER_PAGE || room < 0 || hit.score < first.score * WEAKEST;
		if (findings.hasMore) break;
		page.push(hit);
		findings.hits.push(shown);
	}

	if (offset === 0) {
		const { value: inContext } = await ranking.hits(view, ({ isCompacted }) => !isCompacted).next();
		findings.notes = notesOn(query, page, inContext);
	}
	return findings;
}

/** Leaves out the newest prompt and the reply that is searching: they contain the query's words, but not the answer. */
function withoutQuestion(items: Item[]): Item[] {
	const prompt = items.findLast(({ message }) => message.role === "user");
	const searches = ({ message }: Item): boolean =>
		message.role === "assistant" &&
		message.content.some((part) => part.type === "toolCall" && part.name === RECALL_TOOL);
	return items.filter((item) => item.isCompacted || (item !== prompt && !searches(item)));
}

async function show(archive: Archive, view: View, { item, start }: Hit, bytes: number): Promise<string> {
	const text = textOf(item.passage);
	const from = Buffer.byteLength(text.slice(0, bytes + 1)) <= bytes ? 0 : startBefore(text, start);
	const lines = [
		describe(item) + (from > DEEP ? `, at offset ${from}` : ""),
		excerpt(text, from, runOn(text, from, bytes)),
	];
	const [stored] = resultsOf(archive, item);
	const result = stored && (await view(stored));
	if (result && isShownWithCall(result)) {
		const kind = result.message.role === "toolResult" && result.message.isError ? "Error" : "Result";
		lines.push(`${kind} [${result.entry.id}]: ${textOf(result.passage).trim()}`);
	}
	return lines.join("\n");
}

/** The start of a line or a word shortly before a match. */
export function startBefore(text: string, match: number): number {
	const earliest = stepBack(text, match, MOST_BEFORE);
	return earliest === 0 ? 0 : earliest + text.slice(earliest, match).indexOf("\n") + 1;
}

/** The size of an excerpt that runs on to the end of the text, or else of its last line, if that is near. */
function runOn(text: string, from: number, bytes: number): number {
	const longest = text.slice(from, spanAt(text, from, bytes + MOST_RUN_ON).end);
	if (from + longest.length === text.length) return bytes + MOST_RUN_ON;
	const lineEnd = longest.indexOf("\n", spanAt(text, from, bytes).end - from - 1);
	return lineEnd < 0 ? bytes : Buffer.byteLength(longest.slice(0, lineEnd + 1));
}

function notesOn({ terms }: Query, page: Hit[], inContext: Hit | undefined): string[] {
	if (page.length === 0) {
		return inContext
			? [`The only matches are still in context, not compacted. The best is ${describe(inContext.item)}`]
			: ["Nothing matches. Try other words that the text itself would contain."];
	}
	const lackedBy = (hits: Hit[]): string[] =>
		terms.flatMap((term) => (term.word && !hits.some((hit) => hit.terms.includes(term)) ? [term.word] : []));
	const notes: string[] = [];
	const missing = lackedBy(page);
	if (missing.length > 0) notes.push(`None of these has: ${excerpt(missing.join(" "), 0, NAMED_WORDS_BYTES)}`);
	const best = Math.max(...page.map(({ score }) => score));
	if (inContext && inContext.score >= best * NEARLY_AS_GOOD && lackedBy([inContext]).length === 0) {
		notes.push(`A newer entry with these words is still in context: ${describe(inContext.item)}`);
	}
	return notes;
}
