import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, contentText, type UserMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { digest } from "../identity/identity.ts";
import { type Branch, isConversation, type Step, stepsOf } from "./branch.ts";
import { idsWhere, isWithheld, readMarks } from "./marks.ts";
import { notesOf } from "./notes.ts";

const Injected = Type.Object({ fingerprint: Type.String() });

/** The conversation along a path of entries as if it had never been compacted, with Pi's context edits applied. */
export function uncompactedSteps(path: readonly SessionEntry[]): Step[] {
	const entries = path.map(
		(entry): SessionEntry => (entry.type === "compaction" ? { ...entry, type: "custom", customType: "" } : entry),
	);
	return stepsOf({ entries, compaction: undefined }).filter(isConversation);
}

/** The part of that conversation which precedes an entry: all of it, if the entry is not on the path. */
export function stepsBefore(path: readonly SessionEntry[], entryId: string | undefined): Step[] {
	const end = path.findIndex((entry) => entry.id === entryId);
	const later = new Set(end < 0 ? [] : path.slice(end).map((entry) => entry.id));
	return uncompactedSteps(path).filter((step) => !later.has(step.id));
}

/** The entries that another extension was last seen to keep from the model. Give it the whole session, every branch. */
export function readHiddenIds(entries: readonly SessionEntry[]): Set<string> {
	return idsWhere(readMarks(entries), ({ isHidden }) => isHidden);
}

/**
 * The entries that stay out of the record and of recall: another extension hid them, and this provider never had them
 * whole. By default that is the provider of the newest reply. Give it the whole session, every branch.
 */
export function readWithheldIds(
	entries: readonly SessionEntry[],
	provider = lastReply(entries)?.provider ?? "",
): Set<string> {
	return idsWhere(readMarks(entries), (mark) => isWithheld(mark, provider));
}

export function lastReply(entries: readonly SessionEntry[]): AssistantMessage | undefined {
	const messages = entries.flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
	return messages.findLast((message) => message.role === "assistant");
}

/** The id of the newest context edit of an entry that has been compacted. Pi ignores those, but a record may quote it. */
export function lastEditOfCompacted({ entries }: Branch): string | undefined {
	const edits = entries.filter((entry) => entry.type === "context_edit");
	const ids = new Set(edits.length > 0 ? entries.map(({ id }) => id) : []);
	return edits.findLast(({ targetId }) => !ids.has(targetId))?.id;
}

/** Identifies a prompt in a note that is written as the prompt arrives, when Pi has not yet given it an entry id. */
export function fingerprintOf({ timestamp, content }: UserMessage): string {
	return digest(`${timestamp} ${contentText(content)}`);
}

/** The entries along a path that an extension sent as the user. */
export function readInjectedIds(path: readonly SessionEntry[]): Set<string> {
	const notes = notesOf(path, "injected").filter((data) => Value.Check(Injected, data));
	const fingerprints = new Set(notes.map(({ fingerprint }) => fingerprint));
	const isInjected = (entry: SessionEntry): boolean =>
		entry.type === "message" && entry.message.role === "user" && fingerprints.has(fingerprintOf(entry.message));
	return new Set(notes.length > 0 ? path.filter(isInjected).map(({ id }) => id) : []);
}

/** The texts that the user typed, as opposed to summaries and extensions' messages that travel in the user role. */
export function typedPrompts(path: readonly SessionEntry[]): Set<string> {
	const injected = readInjectedIds(path);
	return new Set(uncompactedSteps(path).flatMap(({ id, message }) => (injected.has(id) ? [] : promptTexts(message))));
}

export function promptTexts(message: AgentMessage): string[] {
	if (message.role !== "user") return [];
	if (typeof message.content === "string") return [message.content];
	return message.content.flatMap((part) => (part.type === "text" ? [part.text] : []));
}
