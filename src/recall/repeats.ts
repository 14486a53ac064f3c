import type { Span } from "../clip.ts";
import { type Item, isShownWithCall } from "./archive.ts";
import { onlyNamesFile } from "./kinds.ts";
import { textOf } from "./passage.ts";

/** Two matches count as the same if this many characters on both sides of them are equal too. */
const AROUND = 150;

/**
 * Remembers the hits so far, to tell when another adds nothing: a copy, or the less informative of a call and its
 * result.
 */
export class Repeats {
	readonly #wordings = new Set<string>();
	readonly #replies = new Set<string>();

	add(item: Item, span: Span): void {
		this.#wordings.add(wordingAt(item, span));
		this.#replies.add(replyOf(item));
	}

	has(item: Item, span: Span): boolean {
		if (this.#replies.has(replyOf(item)) && (isShownWithCall(item) || onlyNamesFile(item))) return true;
		return this.#wordings.has(wordingAt(item, span));
	}
}

/** The id of the reply that called for a result, or else the entry's own. */
function replyOf({ entry, origin }: Item): string {
	return (origin?.reply.entry ?? entry).id;
}

function wordingAt({ passage }: Item, { start, end }: Span): string {
	return textOf(passage).slice(Math.max(0, start - AROUND), end + AROUND);
}
