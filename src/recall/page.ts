import type { ImageContent } from "@earendil-works/pi-ai";
import { BYTES_PER_TOKEN, type Span, spanAt } from "../clip.ts";
import { type Archive, describe, type Item, resultsOf, type View } from "./archive.ts";
import { type Passage, textOf } from "./passage.ts";

export const PAGE_TOKENS = 8000;

/** Pi's estimate of an image's size. */
const IMAGE_BYTES = 1200 * BYTES_PER_TOKEN;
/** What is kept free for the lines around the text. */
const FRAME_BYTES = 560;

/** An entry's text, followed by its call or its results. The entry comes first so that a hit's offset stays valid. */
export interface Reading {
	text: string;
	images: Passage["images"];
}

export interface Page extends Span {
	images: ImageContent[];
	hasUnsentImages: boolean;
}

export async function readingOf(archive: Archive, item: Item, view: View): Promise<Reading> {
	const reading = { text: textOf(item.passage), images: [...item.passage.images] };
	if (item.origin) reading.text += `\n\nThe call that this answers:\n${textOf(item.origin.call)}`;
	for (const stored of resultsOf(archive, item)) {
		const result = await view(stored);
		if (!result) continue;
		reading.text += `\n\n${describe(result)}\n`;
		for (const { at, image } of result.passage.images) reading.images.push({ at: reading.text.length + at, image });
		reading.text += textOf(result.passage);
	}
	return reading;
}

/** The ids of the previous and next entries, skipping the results that are shown with this one. */
export function neighboursOf({ items }: Archive, { entry }: Item): Record<"previous" | "next", string | undefined> {
	const index = items.findIndex((item) => item.entry === entry);
	const next = items.slice(index + 1).find(({ origin }) => origin?.reply.entry !== entry);
	return { previous: items[index - 1]?.entry.id, next: next?.entry.id };
}

/** An image goes on the page that has its "[image]" placeholder, and takes room from the text. */
export function pageOf({ text, images }: Reading, offset: number, tokens: number, sendsImages: boolean): Page {
	let room = tokens * BYTES_PER_TOKEN - FRAME_BYTES;
	const page: Page = { ...spanAt(text, offset, room), images: [], hasUnsentImages: false };
	const couldSend = sendsImages && room > IMAGE_BYTES + FRAME_BYTES;
	for (const { at, image } of images) {
		if (at < offset || at >= page.end) continue;
		if (!couldSend) {
			page.hasUnsentImages = true;
			break;
		}
		room -= IMAGE_BYTES;
		const end = room > FRAME_BYTES ? spanAt(text, offset, room).end : offset;
		if (end <= at && at > offset) return { ...page, end: at };
		page.end = end;
		page.images.push(image);
	}
	return page;
}
