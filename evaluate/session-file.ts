import { readFileSync, statSync } from "node:fs";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import {
	buildSessionProjection,
	CURRENT_SESSION_VERSION,
	type FileEntry,
	migrateSessionEntries,
	type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { type TProperties, type TSchema, Type } from "typebox";
import { Value } from "typebox/value";

export const MAX_FILE_MB = 200;

const tagged = (key: string, tag: string, fields: TProperties = {}): TSchema =>
	Type.Object({ [key]: Type.Literal(tag), ...fields });
/** A kind that is not listed carries nothing that is read here. */
const otherThan = (key: string, ...tags: string[]): TSchema =>
	Type.Object({ [key]: Type.String({ pattern: `^(?!(${tags.join("|")})$)` }) });

const Parts = Type.Array(
	Type.Union([
		tagged("type", "text", { text: Type.String() }),
		tagged("type", "toolCall", { id: Type.String(), name: Type.String(), arguments: Type.Object({}) }),
		otherThan("type", "text", "toolCall"),
	]),
);
const partsOnly = Type.Optional(Type.Union([Parts, Type.Null()]));
const content = Type.Union([Parts, Type.String(), Type.Null()]);
const Message = Type.Union([
	tagged("role", "user", { content: Type.Optional(content) }),
	tagged("role", "custom", { content }),
	tagged("role", "assistant", { content: partsOnly }),
	tagged("role", "toolResult", { content: partsOnly, toolCallId: Type.String(), toolName: Type.String() }),
	otherThan("role", "user", "custom", "assistant", "toolResult"),
]);
const Entry = Type.Union([
	tagged("type", "message", { message: Message }),
	tagged("type", "custom_message", { content: Type.Optional(content) }),
	tagged("type", "context_edit", { replacement: Type.Union([Type.Object({ content }), Type.Null()]) }),
	otherThan("type", "message", "custom_message", "context_edit"),
]);
const Header = Type.Object({ type: Type.Literal("session"), id: Type.String(), version: Type.Optional(Type.Number()) });

/**
 * The messages of the branch that Pi would resume, from the very first, as if it had never been compacted. No error
 * quotes the file. Pi's own `SessionManager.open` is of no use here, because it repairs and migrates a file in place.
 */
export function readSessionFile(path: string): AgentMessage[] {
	const lineNumbers = parseEntries(path);
	const entries = [...lineNumbers.keys()];
	migrateSessionEntries(entries);

	const earlier = new Map<string, SessionEntry>();
	const parents = new Map<SessionEntry, SessionEntry | undefined>();
	let leaf: SessionEntry | undefined;
	for (const entry of entries.filter((entry) => entry.type !== "session")) {
		// Only an earlier entry can be a parent, which rules out a circle.
		parents.set(entry, earlier.get(entry.parentId ?? ""));
		earlier.set(entry.id, entry);
		leaf = entry;
	}
	const branch: SessionEntry[] = [];
	for (let entry = leaf; entry; entry = parents.get(entry)) {
		if (entry.parentId && !parents.get(entry)) throw damaged(path, lineNumbers.get(entry), "follows a missing entry");
		if (entry.type !== "compaction") branch.push(entry);
	}
	const relinked = branch.reverse().map((entry, index) => ({
		...entry,
		parentId: branch[index - 1]?.id ?? null,
	}));
	if (new Set(branch.map(({ id }) => id)).size < branch.length) throw new Error(`${path} is damaged: it repeats an id`);
	// This applies the context edits, so that what was withdrawn is not sent.
	return buildSessionProjection(relinked).messages;
}

/** Each entry, with the number of its line. */
function parseEntries(path: string): Map<FileEntry, number> {
	const lines = readText(path)
		.split("\n")
		.flatMap((text, index) => (text.trim() ? [{ number: index + 1, value: parseLine(text) }] : []));
	const header = lines[0]?.value;
	if (!Value.Check(Header, header)) {
		const isClaudeCode = lines.some(({ value }) => Object.hasOwn(Object(value), "parentUuid"));
		const what = isClaudeCode ? "a Claude Code transcript, not a Pi session" : "not a Pi session";
		throw new Error(`${path} is ${what}. In Pi, /session shows the file of the present one`);
	}
	const { version = 1 } = header;
	if (version > CURRENT_SESSION_VERSION) throw new Error(`${path} is from a newer Pi than this checkout's`);

	const entries = new Map<FileEntry, number>();
	for (const line of lines) {
		// A crash leaves part of a line, and Pi carries on below it. Version 1 has no links that would show a real gap.
		if (line.value === undefined && (version > 1 || line === lines.at(-1))) continue;
		if (!Value.Check(Entry, line.value)) throw damaged(path, line.number, "is not an entry in Pi's format");
		entries.set(line.value as FileEntry, line.number);
	}
	return entries;
}

function readText(path: string): string {
	const stats = statSync(path, { throwIfNoEntry: false });
	if (!stats?.isFile()) throw new Error(`${path} ${stats ? "is not a file" : "does not exist"}`);
	if (stats.size > MAX_FILE_MB * 1e6) throw new Error(`${path} is larger than the limit of ${MAX_FILE_MB} MB`);
	return new TextDecoder().decode(readFileSync(path));
}

function parseLine(text: string): unknown {
	try {
		return JSON.parse(text);
	} catch {
		return undefined;
	}
}

function damaged(path: string, lineNumber: number | undefined, problem: string): Error {
	return new Error(`${path} is damaged: line ${lineNumber} ${problem}`);
}
