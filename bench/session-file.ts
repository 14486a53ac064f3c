/** Reads a Pi session file as a conversation. Only numbers leave this module. */
import {
	calculateContextTokens,
	estimateTokens,
	migrateSessionEntries,
	parseSessionEntries,
	SessionManager,
	sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { writingMs } from "./assumptions.ts";
import { BadInput, readInput } from "./bad-input.ts";
import { splitGap, sum } from "./conversation.ts";

const positive = (value) => (Number.isFinite(value) && value > 0 ? value : undefined);

/** The file is only read. `SessionManager.open` would repair and migrate it in place. */
function readBranch(path) {
	const entries = parseSessionEntries(readInput(path)).filter((entry) => typeof entry?.type === "string");
	if (entries[0]?.type !== "session") {
		throw new BadInput(`${path} is not a Pi session file. Pi keeps them in ~/.pi/agent/sessions, as .jsonl files.`);
	}
	migrateSessionEntries(entries);
	// Pi appends, so a parent comes before its child. Anything else could be a circle, which Pi would follow for ever.
	const ids = new Set();
	const ordered = entries.filter(({ id }) => !ids.has(id) && ids.add(id));
	const earlier = new Set();
	for (const entry of ordered) {
		if (ids.has(entry.parentId) && !earlier.has(entry.parentId) && entry.type !== "session") {
			throw new BadInput(`${path} is damaged: an entry comes before its parent.`);
		}
		earlier.add(entry.id);
	}
	return SessionManager.inMemory(undefined, undefined, ordered).getBranch();
}

/** The provider's own counts where two replies can be compared, and otherwise Pi's estimate from the length. */
function sizeReply(message, inputs, previous) {
	const contextOf = (reply) => positive(reply?.usage && calculateContextTokens(reply.usage));
	const growth = message.model === previous?.model ? positive(contextOf(message) - contextOf(previous)) : undefined;
	const output = Math.min(positive(message.usage?.output) ?? estimateTokens(message), growth ?? Infinity);
	const estimated = sum(inputs, estimateTokens);
	const input = growth ? growth - output : estimated;

	// Whatever arrived beside tool results, such as a steering message, is spread over them.
	const results = inputs.filter(({ role }) => role === "toolResult").map((result) => estimateTokens(result) + 1);
	const scale = input / sum(results, (tokens) => tokens);
	return { prompt: results.length > 0 ? 0 : input, results: results.map((size) => Math.round(size * scale)), output };
}

function timeEntry(entry, output, previousAt) {
	const at = Date.parse(entry.timestamp);
	return splitGap(positive(at - previousAt) ?? 0, positive(at - entry.message.timestamp) ?? writingMs(output));
}

function repliesOf(branch) {
	const replies = [];
	let inputs = [];
	let previous: object | undefined;
	let previousAt = Date.parse(branch[0]?.timestamp);
	for (const entry of branch) {
		const { message } = entry;
		if (entry.type === "compaction") {
			// The replay makes its own compactions, so the time and the shrinking of this one are left out.
			[previous, previousAt] = [undefined, Date.parse(entry.timestamp)];
		} else if (message?.role !== "assistant") {
			const added = sessionEntryToContextMessages(entry).filter(({ role }) => role !== "system");
			inputs.push(...added.filter(({ role }) => replies.length > 0 || role !== "toolResult"));
		} else if (message.stopReason !== "error" && message.stopReason !== "aborted") {
			const size = sizeReply(message, inputs, previous);
			replies.push({ ...size, ...timeEntry(entry, size.output, previousAt) });
			[inputs, previous, previousAt] = [[], message, Date.parse(entry.timestamp)];
		}
	}
	return replies;
}

/** The branch that Pi would resume, from its first message, whatever has been compacted since. */
export function readSession(path) {
	let replies: object[];
	try {
		replies = repliesOf(readBranch(path));
	} catch (error) {
		throw error instanceof BadInput ? error : new BadInput(`${path} is damaged: an entry is not in Pi's format.`);
	}
	if (replies.length === 0) throw new BadInput(`${path} has no finished reply to replay.`);
	return replies;
}
