import { hash } from "node:crypto";

/** A number from 0 up to 1 that depends on the text alone. */
export function fractionOf(text: string): number {
	return hash("sha256", text, "buffer").readUInt32BE() / 2 ** 32;
}

/** The same seed gives the same draws on every machine. */
export class Random {
	readonly #seed: number;
	#draws = 0;

	constructor(seed: number) {
		this.#seed = seed;
	}

	below(limit: number): number {
		return Math.floor(fractionOf(`${this.#seed} ${this.#draws++}`) * limit);
	}

	shuffled<Item>(items: readonly Item[]): Item[] {
		const ranked = items.map((item) => ({ item, rank: this.below(2 ** 32) }));
		return ranked.sort((first, second) => first.rank - second.rank).map(({ item }) => item);
	}

	/** Seven characters that cannot be guessed, and do not read as a number. */
	code(): string {
		return `v${(2 ** 24 + this.below(2 ** 24)).toString(16).slice(1)}`;
	}
}
