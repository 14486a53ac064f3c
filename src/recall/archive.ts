import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type ReadonlySessionManager, readBranch } from "../storage/branch.ts";
import { readHiddenIds, uncompactedSteps } from "../storage/history.ts";
import { type Call, headingOf, type Passage, passageOf } from "./passage.ts";

/** An entry that the model may be shown. */
export interface Item {
	entry: SessionEntry;
	message: AgentMessage;
	passage: Passage;
	isCompacted: boolean;
	/** For a tool result, the call that it answers, unless that is hidden. */
	call: Call | undefined;
}

export interface Archive {
	/** The whole branch, oldest first. */
	items: Item[];
	/** The compacted entries that another extension was seen to hide or alter. */
	withheld: Set<string>;
}

/** A context edit gives an entry other content, and so another passage. */
const passages = new WeakMap<SessionEntry, { content: unknown; passage: Passage }>();

/** Reads the branch afresh, so that an edit or a mark of hidden text counts from the moment it is made. */
export function readArchive(manager: ReadonlySessionManager): Archive {
	const inContext = new Set(readBranch(manager).entries);
	const hidden = readHiddenIds(manager.getEntries());
	const archive: Archive = { items: [], withheld: new Set() };
	let calls: Call[] = [];
	const path = manager.getBranch();
	let position = 0;
	for (const { id, message } of uncompactedSteps(path)) {
		while (position < path.length && path[position]?.id !== id) position++;
		const entry = path[position];
		if (!entry) continue;
		const passage = rememberedPassage(entry, message);
		const isCompacted = !inContext.has(entry);
		if (message.role === "assistant") calls = hidden.has(id) ? [] : passage.calls;
		if (passage.pieces.length === 0) continue;
		if (!hidden.has(id)) {
			const call = message.role === "toolResult" ? calls.find(({ id }) => id === message.toolCallId) : undefined;
			archive.items.push({ entry, message, passage, isCompacted, call });
		} else if (isCompacted) archive.withheld.add(id);
	}
	return archive;
}

function rememberedPassage(entry: SessionEntry, message: AgentMessage): Passage {
	const content = "content" in message ? message.content : undefined;
	const known = passages.get(entry);
	if (known && known.content === content) return known.passage;
	const passage = passageOf(message);
	passages.set(entry, { content, passage });
	return passage;
}

/** The id of an entry, what it is, and when it was written. */
export function describe(item: Item): string {
	return `[${item.entry.id}] ${kindOf(item)}, ${item.entry.timestamp.slice(0, 16).replace("T", " ")} UTC`;
}

function kindOf({ message, passage, call }: Item): string {
	switch (message.role) {
		case "user":
			return "user prompt";
		case "assistant": {
			const tools = new Set(passage.calls.map(({ name }) => name));
			return tools.size > 0 ? `assistant call of ${[...tools].join(", ")}` : "assistant reply";
		}
		case "toolResult":
			return `${message.isError ? "error" : "result"} of ${call ? headingOf(call) : message.toolName}`;
		case "bashExecution":
			return "user shell command";
		case "custom":
			return `extension message (${message.customType})`;
		default:
			return "branch summary";
	}
}
