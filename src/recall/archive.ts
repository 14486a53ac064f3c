import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Screen } from "../core/replay/screen.ts";
import { type ReadonlySessionManager, readBranch } from "../storage/branch.ts";
import { readWithheldIds, uncompactedSteps } from "../storage/history.ts";
import { type Call, headingOf, type Passage, passageOf, textOf } from "./passage.ts";

const SHORT_RESULT = 200;

/** An entry that can be recalled. */
export interface Item {
	entry: SessionEntry;
	message: AgentMessage;
	passage: Passage;
	isCompacted: boolean;
	/** For a tool result: its call, and the reply that made the call. `undefined` if that reply is withheld. */
	origin: { call: Call; reply: Item } | undefined;
}

export interface Archive {
	/** The whole branch, oldest first. */
	items: Item[];
	/** The compacted entries that another extension kept from the model. */
	withheld: Set<string>;
}

/** An item as it may be shown, or `undefined` if it is withheld. It is the same object if nothing had to change. */
export type View = (item: Item) => Promise<Item | undefined>;

/** Reads the branch afresh, so that an edit or a mark of hidden text counts from the moment it is made. */
export function readArchive(manager: ReadonlySessionManager): Archive {
	const inContext = new Set(readBranch(manager).entries);
	const withheld = readWithheldIds(manager.getEntries());
	const archive: Archive = { items: [], withheld: new Set() };
	let reply: Item | undefined;
	for (const { id, message } of uncompactedSteps(manager.getBranch())) {
		if (message.role === "assistant") reply = undefined;
		const entry = manager.getEntry(id);
		const passage = passageOf(message);
		if (!entry || passage.pieces.length === 0) continue;
		const item = { entry, message, passage, isCompacted: !inContext.has(entry), origin: originOf(message, reply) };
		if (!withheld.has(id)) {
			archive.items.push(item);
			if (message.role === "assistant") reply = item;
		} else if (item.isCompacted) archive.withheld.add(id);
	}
	return archive;
}

function originOf(message: AgentMessage, reply: Item | undefined): Item["origin"] {
	const call = message.role === "toolResult" && reply?.passage.calls.find(({ id }) => id === message.toolCallId);
	return call && reply ? { call, reply } : undefined;
}

/** A view that screens each item, and the call that a result answers. No message is screened twice. */
export function viewThrough(screen: Screen): View {
	const views = new Map<SessionEntry, ReturnType<View>>();
	const view: View = (item) => views.getOrInsertComputed(item.entry, () => screened(item));
	async function screened(item: Item): ReturnType<View> {
		const message = await screen(item.message);
		if (!message) return undefined;
		const reply = item.origin && (await view(item.origin.reply));
		if (message === item.message && reply === item.origin?.reply) return item;
		const passage = passageOf(message);
		return passage.pieces.length > 0 ? { ...item, message, passage, origin: originOf(message, reply) } : undefined;
	}
	return view;
}

/** The results of the calls that an entry makes. */
export function resultsOf({ items }: Archive, { entry }: Item): Item[] {
	return items.filter(({ origin }) => origin?.reply.entry === entry);
}

/** Whether this is the short result of a reply's only call, which is shown along with a hit on that call. */
export function isShownWithCall({ origin, passage }: Item): boolean {
	return origin?.reply.passage.calls.length === 1 && textOf(passage).length <= SHORT_RESULT;
}

/** An id without the brackets that `describe` puts around it, which get copied with it. */
export function bareId(typed: string): string {
	return typed.replace(/[[\]\s]/g, "");
}

export function countMatches(shown: number, hasMore: boolean): string {
	return shown === 1 && !hasMore ? "1 match" : `${shown}${hasMore ? "+" : ""} matches`;
}

/** The id of an entry, what it is, and when it was written. */
export function describe(item: Item): string {
	return `[${item.entry.id}] ${kindOf(item)}, ${item.entry.timestamp.slice(0, 16).replace("T", " ")} UTC`;
}

function kindOf({ message, passage, origin }: Item): string {
	switch (message.role) {
		case "user":
			return "user prompt";
		case "assistant": {
			const tools = new Set(passage.calls.map(({ name }) => name));
			return tools.size > 0 ? `assistant call of ${[...tools].join(", ")}` : "assistant reply";
		}
		case "toolResult":
			return `${message.isError ? "error" : "result"} of ${origin ? headingOf(origin.call) : message.toolName}`;
		case "bashExecution":
			return "user shell command";
		case "custom":
			return `extension message (${message.customType})`;
		default:
			return "branch summary";
	}
}

/** Says how many entries are withheld. The count is the same for every query, so it reveals nothing of their text. */
export function withheldNote({ withheld: { size } }: Archive): string[] {
	const count = size === 1 ? "1 entry is" : `${size} entries are`;
	return size > 0 ? [`${count} withheld, because another extension hides or alters what they say.`] : [];
}
