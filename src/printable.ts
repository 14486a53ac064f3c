import { stripVTControlCharacters } from "node:util";

/** Text from a provider, a tool or a file must not move the cursor, set the title or reorder the line. */
export function printable(text: string): string {
	return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, "");
}

export function printableLine(text: string): string {
	return printable(text.replace(/[\r\n\t]/g, " "));
}
