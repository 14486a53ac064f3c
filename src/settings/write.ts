import { isUtf8 } from "node:buffer";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { applyEdits, createScanner, type Edit, type FormattingOptions, modify, type Node } from "jsonc-parser";
import { MAX_FILE_KIB, readConfigFile } from "./config-files.ts";
import type { Settings, Value } from "./settings.ts";
import { parseObject } from "./syntax.ts";

export interface Change {
	/** A key of `providers`. Without one the change is for all of them. */
	scope: string | undefined;
	key: keyof Settings;
	/** `undefined` removes the key. */
	value: Value | undefined;
}

/** The text of a settings file. It throws for one that could not be written back as it is. */
export function readForEditing(path: string): string {
	if (!existsSync(path)) return "";
	const text = readConfigFile(path);
	parseObject(text);
	if (!isUtf8(readFileSync(path))) throw new Error("it is not in UTF-8");
	return text;
}

/** Changes one key, and keeps the file's comments and other keys. */
export function writeSetting(path: string, { scope, key, value }: Change): void {
	let text = readForEditing(path);
	if (!parseObject(text)) text = `${text.trimEnd()}\n{}\n`.trimStart();
	const location = scope === undefined ? [key] : ["providers", scope, key];
	const property = findProperty(parseObject(text), location);
	// A new key goes first. Added last, it would come between the previous key and the comment on that key's line.
	const options = { formattingOptions: indentationOf(text), getInsertionIndex: () => 0 };
	const edits = value === undefined ? removal(text, property) : modify(text, location, value, options);
	if (edits.length === 0) return;
	const edited = applyEdits(text, edits);
	if (Buffer.byteLength(edited) > MAX_FILE_KIB * 1024) throw new Error(`it would be larger than ${MAX_FILE_KIB} KiB`);
	mkdirSync(dirname(path), { recursive: true });
	// In place, so that a link into a dotfiles repository stays a link.
	writeFileSync(path, edited);
}

/** Throws on a duplicate key, because `modify` would change the first while the last one applies. */
function findProperty(root: Node | undefined, location: string[]): Node | undefined {
	let object = root;
	let property: Node | undefined;
	for (const name of location) {
		if (object && object.type !== "object") throw new Error(`"${property?.children?.[0]?.value}" must be an object`);
		const matches = object?.children?.filter((child) => child.children?.[0]?.value === name) ?? [];
		if (matches.length > 1) throw new Error(`"${name}" is given twice`);
		[property] = matches;
		object = property?.children?.[1];
	}
	return property;
}

/** The edits that remove a key. `modify` would also remove the comments on either side of it. */
function removal(text: string, property: Node | undefined): Edit[] {
	if (!property) return [];
	const previous = property.parent?.children?.findLast((sibling) => sibling.offset < property.offset);
	const comma = commaAfter(text, property) ?? (previous && commaAfter(text, previous));
	const end = property.offset + property.length;
	const endsItsLine = /^,?[ \t]*[\r\n]/.test(text.slice(end));
	const start = endsItsLine ? text.slice(0, property.offset).trimEnd().length : property.offset;
	const edits = [{ offset: start, length: end - start, content: "" }];
	return comma === undefined ? edits : [...edits, { offset: comma, length: 1, content: "" }];
}

function commaAfter(text: string, node: Node): number | undefined {
	const scanner = createScanner(text, true);
	scanner.setPosition(node.offset + node.length);
	scanner.scan();
	return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

function indentationOf(text: string): FormattingOptions {
	const spaces = /^ +(?=")/m.exec(text)?.[0].length;
	return spaces ? { insertSpaces: true, tabSize: spaces } : { insertSpaces: false };
}
