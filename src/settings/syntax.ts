import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

const MISTAKES: Record<ReturnType<typeof printParseErrorCode>, string> = {
	InvalidSymbol: "which JSON does not allow; names and text need straight double quotes",
	InvalidNumberFormat: "has a malformed number",
	PropertyNameExpected: "needs a name in double quotes",
	ValueExpected: "lacks a value, or has a comma too many",
	ColonExpected: "lacks a colon after a name",
	CommaExpected: "needs a comma before its next item",
	CloseBraceExpected: "ends with a } missing",
	CloseBracketExpected: "ends with a ] missing",
	EndOfFileExpected: "goes on after the end; all settings belong in one pair of braces",
	InvalidCommentToken: "has a malformed comment",
	UnexpectedEndOfComment: "opens a comment that is never closed",
	UnexpectedEndOfString: "lacks a closing quote; inside quotes, write a line break as \\n",
	UnexpectedEndOfNumber: "has an unfinished number",
	InvalidUnicode: "has a \\u without four hex digits",
	InvalidEscapeCharacter: "has a backslash that must be doubled",
	InvalidCharacter: "has a tab or control character between quotes",
	"<unknown ParseErrorCode>": "cannot be read",
};

/** A number in a form that JSON does not allow, such as 200,000 or 60%. */
const LOOSE_NUMBER = /(?<=:\s{0,8})\d+(?:[,._' ]\d+)*(?: ?[kKmM%])?/g;

const EXCERPT_LENGTH = 40;

/** `undefined` for a file that is empty but for comments. Anything else that is not one object throws. */
export function parseObject(text: string): Node | undefined {
	const errors: ParseError[] = [];
	const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
	const [first] = errors;
	if (first) {
		// UTF-16, which Windows PowerShell writes, has a zero byte in every ASCII character.
		if (text.includes("\0")) throw new Error("it is not JSON in UTF-8; save it in that encoding");
		const line = text.slice(0, first.offset).split(/\r\n?|\n/).length;
		throw new Error(`it is not JSON: line ${line} ${describeMistake(text, first)}`);
	}
	if (root && root.type !== "object") throw new Error("it must hold one JSON object");
	return root;
}

/** The start of a piece of the file, long enough for the user to find it. */
export function excerpt(written: string): string {
	return written.length > EXCERPT_LENGTH ? `${written.slice(0, EXCERPT_LENGTH).toWellFormed()}…` : written;
}

function describeMistake(text: string, { error, offset, length }: ParseError): string {
	const [number] =
		text.matchAll(LOOSE_NUMBER).find(({ 0: match, index }) => offset > index && offset < index + match.length) ?? [];
	if (number) {
		return `has ${excerpt(number)} without quotes; write a number in digits alone (200000), or a size in quotes ("200,000", "60%")`;
	}
	const code = printParseErrorCode(error);
	const mistake = MISTAKES[code];
	return code === "InvalidSymbol" ? `has ${excerpt(text.slice(offset, offset + length))}, ${mistake}` : mistake;
}
