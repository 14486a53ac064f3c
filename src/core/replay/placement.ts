import { contentText } from "@earendil-works/pi-ai";
import { convertToLlm, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import type { Payload } from "../../contract.ts";
import { withTypedPromptsOnly } from "../../protocols/responses-window.ts";
import { type Branch, isFinishedReply } from "../../storage/branch.ts";
import { stringsOf } from "../../strings.ts";
import { isInRecord } from "../compaction/record-markup.ts";
import type { ReplayedCheckpoint } from "../policy/snapshot.ts";
import type { Revised } from "./reviser.ts";
import { mapStrings } from "./rewrites.ts";

const TEXT_FIELDS = ["text", "content"];
const STAND_IN = "(the place of the checkpoint)";

/** The payload with the checkpoint where Pi put the summary, or `undefined` if the adapter cannot place it. */
export function place(
	payload: Payload,
	{ entries }: Branch,
	replay: ReplayedCheckpoint,
	{ summary, keptPrompts }: Revised,
): Payload | undefined {
	const { adapter, checkpoint, besideSummary, entry } = replay;
	const kept = checkpoint.covers === "whole" ? [] : entries.slice(0, entries.indexOf(entry));
	const keptReplies = kept.filter((item) => item.type === "message" && isFinishedReply(item.message)).length;
	const summaryText = contentText(
		convertToLlm(sessionEntryToContextMessages({ ...entry, summary })).at(-1)?.content ?? "",
	);
	const prompts = new Set(keptPrompts.values());
	const isWanted = (text: string): boolean => prompts.has(text) && !(besideSummary && isInRecord(summary, text));
	// This also copies the state, which belongs to the session's entry, since a hook may edit the payload in place.
	const current = mapStrings(
		checkpoint.state ?? null,
		(text, key) => (TEXT_FIELDS.includes(key) && keptPrompts.get(text)) || text,
	);
	const state = withTypedPromptsOnly(current, { has: isWanted });
	// An adapter always replaces a message, so to keep the summary it is given a stand-in just before it.
	const target = besideSummary
		? { payload: withStandIn(payload, summaryText), summaryText: STAND_IN }
		: { payload, summaryText };
	try {
		return adapter.projectReplay({ ...target, state, keptReplies });
	} catch {
		return undefined;
	}
}

function withStandIn(payload: Payload, summaryText: string): Payload {
	const doubled = (item: unknown): unknown[] =>
		stringsOf(item).includes(summaryText)
			? [mapStrings(item, (text) => (text === summaryText ? STAND_IN : text)), item]
			: [item];
	const fields = Object.entries(payload).map(([name, value]) => [
		name,
		Array.isArray(value) ? value.flatMap(doubled) : value,
	]);
	return Object.fromEntries(fields);
}

/** The strings that placing a checkpoint added, except the user's prompts. They must reach the provider unchanged. */
export function sealedParts(placed: Payload, original: Payload, prompts: ReadonlySet<string>): string[] {
	const before = new Set(stringsOf(original));
	return stringsOf(placed).filter((text) => !before.has(text) && !prompts.has(text));
}

export function holdsAll(payload: Payload, parts: readonly string[]): boolean {
	const sent = new Set(parts.length > 0 ? stringsOf(payload) : []);
	return parts.every((text) => sent.has(text));
}

export function holdsCheckpoint(payload: Payload, { checkpoint }: ReplayedCheckpoint): boolean {
	const longest = stringsOf(checkpoint.state).reduce((best, text) => (text.length > best.length ? text : best), "");
	return holdsAll(payload, [longest]);
}
