import type { Passage } from "./passage.ts";

/**
 * A bit for each run of three characters in a passage, from which most passages can be ruled out without reading them.
 * It takes about an eighth of the text's size, and is made by the first search that meets the passage.
 */
export type Sieve = Uint8Array;

const sieves = new WeakMap<Passage, Sieve>();

/** Adds a character to a run. Its low five bits are the same in either case of an ASCII letter. */
function extend(run: number, code: number): number {
	return ((run << 5) | (code & 31)) & 0x7fff;
}

function scatter(run: number): number {
	return Math.imul(run, 0x9e3779b1) >>> 17;
}

export function sieveOf(passage: Passage): Sieve {
	let sieve = sieves.get(passage);
	if (!sieve) {
		const length = passage.pieces.reduce((sum, piece) => sum + piece.length, 0);
		sieve = new Uint8Array(2 ** Math.min(12, Math.max(4, Math.round(Math.log2(length / 8)))));
		let run = 0;
		for (const piece of passage.pieces) run = mark(sieve, piece, run);
		sieves.set(passage, sieve);
	}
	return sieve;
}

function mark(sieve: Sieve, text: string, before: number): number {
	const mask = sieve.length - 1;
	let run = before;
	for (let index = 0; index < text.length; index++) {
		run = extend(run, text.charCodeAt(index));
		const bit = scatter(run);
		sieve[(bit >> 3) & mask] = (sieve[(bit >> 3) & mask] ?? 0) | (1 << (bit & 7));
	}
	return run;
}

/** The bits that any text with these strings has set. Other alphabets change bits with their case, so they set none. */
export function bitsOf(literals: string[]): number[] {
	const bits: number[] = [];
	for (const ascii of literals.flatMap((literal) => literal.match(/\p{ASCII}{3,}/gu) ?? [])) {
		let run = 0;
		for (let index = 0; index < ascii.length; index++) {
			run = extend(run, ascii.charCodeAt(index));
			if (index >= 2) bits.push(scatter(run));
		}
	}
	return bits;
}

export function mayHold(sieve: Sieve, bits: number[]): boolean {
	const mask = sieve.length - 1;
	for (const bit of bits) if (((sieve[(bit >> 3) & mask] ?? 0) & (1 << (bit & 7))) === 0) return false;
	return true;
}
