import { stripVTControlCharacters } from "node:util";

/** Strips control codes, so that untrusted text cannot move the cursor, set the title or reverse the text direction. */
export function printable(text: string): string {
	return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, "");
}

export function printableLine(text: string): string {
	return printable(text.replace(/[\r\n\t]/g, " "));
}
