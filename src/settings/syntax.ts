import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

const MISTAKES: Record<ReturnType<typeof printParseErrorCode>, string> = {
	InvalidSymbol: "has something unexpected; names and text need straight double quotes",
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
	UnexpectedEndOfString: "lacks a closing quote",
	UnexpectedEndOfNumber: "has an unfinished number",
	InvalidUnicode: "has a \\u without four hex digits",
	InvalidEscapeCharacter: "has a backslash that must be doubled",
	InvalidCharacter: "has a tab or control character between quotes",
	"<unknown ParseErrorCode>": "cannot be read",
};

/** `undefined` for a file that is empty but for comments. Anything else that is not one object throws. */
export function parseObject(text: string): Node | undefined {
	const errors: ParseError[] = [];
	const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
	const [first] = errors;
	if (first) {
		// UTF-16, which Windows PowerShell writes, has a zero byte in every ASCII character.
		if (text.includes("\0")) throw new Error("it is not JSON in UTF-8; save it in that encoding");
		const line = text.slice(0, first.offset).split(/\r\n?|\n/).length;
		throw new Error(`it is not JSON: line ${line} ${MISTAKES[printParseErrorCode(first.error)]}`);
	}
	if (root && root.type !== "object") throw new Error("it must hold one JSON object");
	return root;
}
