import { hash } from "node:crypto";

/** Draws a number from 0 up to 1. */
export type Random = () => number;

/** A name gives the same draws on every machine. Drawing from one source never shifts another. */
export function randomSource(name: string): Random {
	let count = 0;
	return () => hash("sha1", `${name} ${count++}`, "buffer").readUInt32BE() / 2 ** 32;
}

export function between(low: number, high: number, share: number): number {
	return low + (high - low) * share;
}

export function shuffled<Item>(random: Random, items: readonly Item[]): Item[] {
	const ranked = items.map((item) => ({ item, rank: random() }));
	return ranked.sort((first, second) => first.rank - second.rank).map(({ item }) => item);
}
