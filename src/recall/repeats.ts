import { excerpt, type Span } from "../clip.ts";
import { type Item, isShownWithCall } from "./archive.ts";
import { textOf } from "./passage.ts";

/** Two matches are compared on the pairs of words within this many characters of them. */
const AROUND = 150;
/** An older one repeats a newer one if that has more than this share of its pairs. */
const SAME = 0.75;
/** A newer one may be a correction by one word, so it repeats an older one only if nothing this near it is new. */
const BESIDE = 60;

/** A match, and the place of its entry on the branch. */
interface Located {
	item: Item;
	index: number;
	span: Span;
}

/** Remembers the hits so far, to tell when another says the same: one text that is written, read and edited, say. */
export class Repeats {
	readonly #shown: (Located & { pairs: Set<string> })[] = [];

	add(hit: Located): void {
		this.#shown.push({ ...hit, pairs: pairsNear(hit, AROUND) });
	}

	has(hit: Located): boolean {
		const [around, beside] = [pairsNear(hit, AROUND), pairsNear(hit, BESIDE)];
		const call = isShownWithCall(hit.item) ? hit.item.origin?.reply.entry : undefined;
		return this.#shown.some(({ item, index, pairs }) => {
			if (item.entry === call) return true;
			if (index < hit.index) return beside.size > 0 && beside.isSubsetOf(pairs);
			return around.intersection(pairs).size > SAME * around.size;
		});
	}
}

function pairsNear({ item, span: { start, end } }: Located, distance: number): Set<string> {
	const from = Math.max(0, start - distance);
	const words = excerpt(textOf(item.passage), from, end + distance - from).match(/[\p{L}\p{N}]+/gu) ?? [];
	return new Set(words.slice(1).map((word, index) => `${words[index]} ${word}`));
}
