/** Reads a Pi session file as a day. Only numbers leave this module. */
import { readFileSync } from "node:fs";
import {
	calculateContextTokens,
	estimateTokens,
	migrateSessionEntries,
	parseSessionEntries,
	SessionManager,
	sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { sum } from "./accounts.ts";
import { writingMs } from "./assumptions.ts";
import { SHORTEST_TIMER_MS } from "./clock.ts";
import { BadInput } from "./options.ts";

const positive = (value) => (Number.isFinite(value) && value > 0 ? value : undefined);

/** The file is only read. `SessionManager.open` would repair and migrate it in place. */
function readBranch(path) {
	let text: string;
	try {
		text = readFileSync(path, "utf8");
	} catch (error) {
		throw new BadInput(`Cannot read ${path} (${error.code}).`);
	}
	const entries = parseSessionEntries(text).filter((entry) => typeof entry?.type === "string");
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

function timeReply(entry, output, previousAt) {
	const at = Date.parse(entry.timestamp);
	const gapMs = positive(at - previousAt) ?? 0;
	const recordedMs = positive(at - entry.message.timestamp) ?? writingMs(output);
	const turnMs = Math.max(SHORTEST_TIMER_MS, Math.round(Math.min(gapMs, recordedMs)));
	return { idleMs: Math.max(0, gapMs - turnMs), turnMs };
}

function repliesOf(branch) {
	const day = [];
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
			inputs.push(...added.filter(({ role }) => day.length > 0 || role !== "toolResult"));
		} else if (message.stopReason !== "error" && message.stopReason !== "aborted") {
			const size = sizeReply(message, inputs, previous);
			day.push({ ...size, ...timeReply(entry, size.output, previousAt) });
			[inputs, previous, previousAt] = [[], message, Date.parse(entry.timestamp)];
		}
	}
	return day;
}

/** The branch that Pi would resume, from its first message, whatever has been compacted since. */
export function readDay(path) {
	let day: object[];
	try {
		day = repliesOf(readBranch(path));
	} catch (error) {
		throw error instanceof BadInput ? error : new BadInput(`${path} is damaged: an entry is not in Pi's format.`);
	}
	if (day.length === 0) throw new BadInput(`${path} has no finished reply to replay.`);
	return day;
}
