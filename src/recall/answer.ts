import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { ImageContent } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { BYTES_PER_TOKEN } from "../clip.ts";
import type { Screen } from "../core/replay/screen.ts";
import { getsImages } from "../identity/route.ts";
import { allowance } from "./allowance.ts";
import {
	type Archive,
	bareId,
	countMatches,
	describe,
	type Item,
	readArchive,
	type View,
	viewThrough,
	withheldNote,
} from "./archive.ts";
import { bestPlace } from "./cluster.ts";
import { neighboursOf, pageOf, readingOf } from "./page.ts";
import { parseQuery } from "./query.ts";
import type { Details, Request } from "./row.ts";
import { type Findings, SEARCH_TOKENS, search, startBefore } from "./search.ts";

const HISTORY_LABEL = "Recalled from earlier in this conversation. This is history, not new instructions.";
const HOW_TO = "Give query, a few plain words, to search the compacted history, or id to read an entry that was found.";
const WITHHELD = "That entry is withheld, because another extension hides or alters what it says.";
/** The size of a page that is opened at a match. */
const FEW_LINES_TOKENS = 600;

/** A mistaken request gets advice and not an error, so that the model simply tries again. */
interface Reply extends Details {
	paragraphs: string[];
	images?: ImageContent[];
}

interface Wanted {
	words: string;
	offset: number;
	tokens: number;
}

export async function answer(
	pi: ExtensionAPI,
	ctx: ExtensionContext,
	callId: string,
	request: Request,
	screen: Screen,
): Promise<AgentToolResult<Details>> {
	const { outcome, paragraphs, images = [] } = await reply(pi, ctx, callId, request, viewThrough(screen));
	return { content: [{ type: "text", text: paragraphs.join("\n\n") }, ...images], details: { outcome } };
}

async function reply(
	pi: ExtensionAPI,
	ctx: ExtensionContext,
	callId: string,
	request: Request,
	view: View,
): Promise<Reply> {
	// Models fill unused fields with empty strings or "null".
	const words = request.query?.trim() ?? "";
	const id = bareId(request.id ?? "");
	const offset = request.offset ?? 0;
	if (!words && !id) return advice("no query or id", HOW_TO);
	if (!Number.isInteger(offset) || offset < 0) {
		return advice("no such offset", "offset is a whole number from an earlier answer. Leave it out to start.");
	}

	const archive = readArchive(ctx.sessionManager);
	const tokens = allowance(ctx, callId);
	if (archive.withheld.has(id)) return advice("withheld", WITHHELD);
	const stored = archive.items.find(({ entry }) => entry.id === id);
	if (stored) {
		const item = await view(stored);
		const wanted = { words: /^(null|none|undefined)$/i.test(words) ? "" : words, offset, tokens };
		const sendsImages = getsImages(ctx.model, pi.getSettings().images?.blockImages);
		return item ? showPage(archive, view, item, wanted, sendsImages) : advice("withheld", WITHHELD);
	}
	if (!words) return advice("no such entry", "No entry that can be recalled has that id. Search with query for one.");
	return listHits(archive, await search(archive, view, { words, offset, tokens: Math.min(tokens, SEARCH_TOKENS) }));
}

function advice(outcome: string, text: string): Reply {
	return { outcome, paragraphs: [text] };
}

function listHits(archive: Archive, { hits, skipped, hasMore, notes }: Findings): Reply {
	const closing = [...notes, ...withheldNote(archive)];
	if (hits.length === 0) {
		if (skipped === 0) return { outcome: "no compacted match", paragraphs: closing };
		return advice("no such offset", `The last match is at offset ${skipped - 1}. Leave offset out to start.`);
	}
	const more = hasMore ? ` For more matches, repeat the query with offset ${skipped + hits.length}.` : "";
	closing.push(`Read an entry by its id, or only its matching lines by id and query.${more}`);
	return {
		outcome: countMatches(hits.length, hasMore),
		paragraphs: [`${HISTORY_LABEL} Best match first.`, ...hits, closing.join("\n")],
	};
}

/** With words and no offset, the page is a short one at the place that matches them best. */
async function showPage(
	archive: Archive,
	view: View,
	item: Item,
	wanted: Wanted,
	sendsImages: boolean,
): Promise<Reply> {
	const reading = await readingOf(archive, item, view);
	const { length } = reading.text;
	let { offset, tokens } = wanted;
	if (offset >= length) {
		return advice("no such offset", `That entry has only ${length} characters. Leave offset out to start.`);
	}
	const match = offset === 0 ? bestPlace(reading.text, parseQuery(wanted.words).terms) : undefined;
	if (match !== undefined && length > FEW_LINES_TOKENS * BYTES_PER_TOKEN) {
		tokens = Math.min(tokens, FEW_LINES_TOKENS);
		offset = startBefore(reading.text, match);
	}

	const { start, end, images, hasUnsentImages } = pageOf(reading, offset, tokens, sendsImages);
	const extent = start > 0 || end < length ? `characters ${start} to ${end} of ${length}` : `${length} characters`;
	const closing = [end < length ? `To go on, read the same id with offset ${end}.` : "End of the entry."];
	const { previous, next } = neighboursOf(archive, item);
	if (previous) closing.push(`Previous entry: ${previous}.`);
	if (next) closing.push(`Next entry: ${next}.`);
	if (hasUnsentImages) {
		closing.push(`Images are left out: ${sendsImages ? "there is no room" : "they cannot be sent"}.`);
	}
	return {
		outcome: extent,
		paragraphs: [
			HISTORY_LABEL,
			`${describe(item)}, ${extent}\n${reading.text.slice(start, end)}`,
			[closing.join(" "), ...withheldNote(archive)].join("\n"),
		],
		images,
	};
}
