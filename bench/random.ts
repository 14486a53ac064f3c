import { hash } from "node:crypto";

/** Numbers from 0 up to 1. Sources with different names are independent, so drawing from one never shifts another. */
export function randomSource(name) {
	let count = 0;
	return () => hash("sha1", `${name} ${count++}`, "buffer").readUInt32BE() / 2 ** 32;
}

export function between(low, high, share) {
	return low + (high - low) * share;
}
