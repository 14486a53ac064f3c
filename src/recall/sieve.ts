/**
 * A bit for each run of three characters in a text, so that a search can rule out most entries without reading them.
 * It takes about an eighth of the text's size.
 */
export type Sieve = Int32Array;

/** The low five bits of three characters, which are the same in either case of an ASCII letter. */
const RUN_MASK = 0x1f1f1f;
const RUN_LENGTH = 3;
const CHARACTERS_PER_WORD = 32;
const MOST_WORDS = 1024;
/** A text shorter than this is quicker to read than to sift. */
const SHORTEST = 256;

/** Reading bytes from a buffer is several times quicker than reading characters from a string. */
const CHUNK = 65_536;
const scratch = Buffer.alloc(CHUNK + 1);
const view = new DataView(scratch.buffer, scratch.byteOffset, scratch.length);

function bitAt(bytes: DataView, index: number): number {
	return Math.imul(bytes.getInt32(index, true) & RUN_MASK, 0x9e3779b1) >>> 17;
}

export function sieveOf(text: string): Sieve | undefined {
	if (text.length < SHORTEST) return undefined;
	const sieve = new Int32Array(Math.min(MOST_WORDS, 2 ** Math.round(Math.log2(text.length / CHARACTERS_PER_WORD))));
	for (let start = 0; start < text.length; start += CHUNK - RUN_LENGTH) {
		mark(sieve, view, scratch.write(text.slice(start, start + CHUNK), "latin1"));
	}
	return sieve;
}

function mark(sieve: Sieve, bytes: DataView, length: number): void {
	const mask = sieve.length - 1;
	for (let index = 0; index <= length - RUN_LENGTH; index++) {
		const bit = bitAt(bytes, index);
		const word = (bit >> 5) & mask;
		sieve[word] = (sieve[word] ?? 0) | (1 << bit);
	}
}

/** The bits that any text with these strings has set. Other alphabets change bits with their case, so they set none. */
export function bitsOf(literals: string[]): number[] {
	return literals
		.flatMap((literal) => literal.match(/\p{ASCII}{3,}/gu) ?? [])
		.flatMap((ascii) =>
			Array.from({ length: scratch.write(ascii, "latin1") - RUN_LENGTH + 1 }, (_, index) => bitAt(view, index)),
		);
}

export function mayHold(sieve: Sieve | undefined, bits: number[]): boolean {
	if (!sieve) return true;
	const mask = sieve.length - 1;
	for (const bit of bits) if (((sieve[(bit >> 5) & mask] ?? 0) & (1 << bit)) === 0) return false;
	return true;
}
