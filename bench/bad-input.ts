import { readFileSync } from "node:fs";

/** A mistake in the command or in its file, which is shown without a stack. */
export class BadInput extends Error {}

export function readInput(path: string): string {
	try {
		return readFileSync(path, "utf8");
	} catch (error) {
		throw new BadInput(`Cannot read ${path} (${(error as NodeJS.ErrnoException).code}).`);
	}
}
