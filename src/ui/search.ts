import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { excerpt } from "../clip.ts";
import { printable } from "../printable.ts";
import {
	type Archive,
	bareId,
	countMatches,
	describe,
	type Item,
	readArchive,
	type View,
	withheldNote,
} from "../recall/archive.ts";
import { readingOf } from "../recall/page.ts";
import { textOf } from "../recall/passage.ts";
import { parseQuery, type Term } from "../recall/query.ts";
import { type Hit, Ranking } from "../recall/rank.ts";
import { oneLine } from "../recall/row.ts";
import { type Choice, entryPage, hitList, type Listed } from "./search-screens.ts";

const MOST_PICKED = 100;
const MOST_PRINTED = 10;
const MOST_PRINTED_LINES = 10_000;
const EXCERPT_BYTES = 640;
/** How many characters come before the match in a row of the list, and in an excerpt. */
const BEFORE_IN_ROW = 16;
const BEFORE_IN_EXCERPT = 60;

/** Only the user sees these entries, so they are not screened. */
const asStored: View = async (item) => item;

/** Lets the user pick among the hits, or returns them as lines where there is no terminal. */
export async function searchCommand(ctx: ExtensionCommandContext, words: string): Promise<string[]> {
	if (!words.trim()) return ["Say what to look for: /provider-compaction search WORDS"];
	const archive = readArchive(ctx.sessionManager);
	const query = parseQuery(words);
	const most = ctx.mode === "tui" ? MOST_PICKED : MOST_PRINTED;
	const hits: Hit[] = [];
	for await (const hit of new Ranking(archive.items, query).hits(asStored)) if (hits.push(hit) > most) break;
	const hasMore = hits.splice(most).length > 0;
	if (hits.length === 0) return ["Nothing matches.", ...withheldNote(archive)];

	const count = countMatches(hits.length, hasMore);
	if (ctx.mode === "tui") {
		const withheld = archive.withheld.size > 0 ? ` (entries withheld: ${archive.withheld.size})` : "";
		await pick(ctx, archive, hits, query.terms, `${count} for "${words}"${withheld}`);
		return [];
	}
	return [
		count,
		...hits.map(listed).flatMap(({ heading, excerpt }) => [oneLine(heading), `  ${oneLine(excerpt)}`]),
		...(hasMore ? ["There are more matches. Add words to narrow the search."] : []),
		"To read one: /provider-compaction show ID",
		...withheldNote(archive),
	];
}

/** Opens an entry, or returns it as lines where there is no terminal. */
export async function showCommand(ctx: ExtensionCommandContext, typedId: string): Promise<string[]> {
	const id = bareId(typedId);
	if (!id) return ["Say which entry to show: /provider-compaction show ID"];
	const archive = readArchive(ctx.sessionManager);
	if (archive.withheld.has(id)) return ["That entry is withheld, because another extension hides what it says."];
	const item = archive.items.find(({ entry }) => entry.id === id);
	if (!item) return ["No entry that can be shown has that id. To find one: /provider-compaction search WORDS"];

	if (ctx.mode === "tui") {
		if ((await read(ctx, archive, item, [], 0)) === "quote") quote(ctx, item);
		return [];
	}
	const lines = printable((await readingOf(archive, item, asStored)).text).split("\n");
	const more = lines.splice(MOST_PRINTED_LINES).length;
	return [oneLine(headingOf(item)), ...lines, ...(more > 0 ? [`Pi's terminal shows the other ${more} lines.`] : [])];
}

async function pick(
	ctx: ExtensionCommandContext,
	archive: Archive,
	hits: Hit[],
	terms: Term[],
	title: string,
): Promise<void> {
	const list = { title, hits: hits.map(listed), selected: 0 };
	for (;;) {
		const [choice, index] = await ctx.ui.custom<[Choice, number]>((tui, theme, _keybindings, done) =>
			hitList({ tui, theme, terms }, list, (...answer) => done(answer)),
		);
		const hit = hits[index];
		if (!hit || choice === "back") return;
		if (choice === "quote" || (await read(ctx, archive, hit.item, terms, hit.start)) === "quote") {
			return quote(ctx, hit.item);
		}
		list.selected = index;
	}
}

async function read(
	ctx: ExtensionCommandContext,
	archive: Archive,
	item: Item,
	terms: Term[],
	offset: number,
): Promise<Choice> {
	const { text } = await readingOf(archive, item, asStored);
	return ctx.ui.custom<Choice>((tui, theme, _keybindings, done) =>
		entryPage({ tui, theme, terms }, { title: headingOf(item), text, offset }, done),
	);
}

/** Pastes an entry into the editor. The heading comes first, since Pi would run a text that starts with "!" or "/". */
function quote(ctx: ExtensionCommandContext, item: Item): void {
	ctx.ui.pasteToEditor(printable(`From ${describe(item)}:\n${textOf(item.passage)}\n`));
}

function headingOf(item: Item): string {
	return describe(item) + (item.isCompacted ? "" : ", still in context");
}

function listed({ item, start }: Hit): Listed {
	const text = textOf(item.passage);
	// Cut at any character, since the start of a long path would push the match out of the row.
	const cut = Math.max(0, start - BEFORE_IN_ROW);
	return {
		kind: `${kindOf(item)}${item.isCompacted ? "" : " (in context)"}`,
		snippet: (cut > 0 ? "…" : "") + text.slice(cut, start + EXCERPT_BYTES).toWellFormed(),
		heading: headingOf(item),
		excerpt: excerpt(text, Math.max(0, start - BEFORE_IN_EXCERPT), EXCERPT_BYTES),
	};
}

function kindOf({ message, passage }: Item): string {
	if (message.role === "assistant") return passage.calls.length > 0 ? "call" : "reply";
	const kinds: Record<string, string> = { user: "prompt", toolResult: "result", bashExecution: "shell" };
	return kinds[message.role] ?? "other";
}
