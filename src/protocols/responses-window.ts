import { Type } from "typebox";
import { Value } from "typebox/value";
import type { Payload, Replay, TokenUsage, Validation } from "../contract.ts";
import {
	estimateItemTokens,
	type Item,
	Items,
	inputOf,
	isCompaction,
	isSetup,
	textsOf,
	userMessage,
} from "./responses-items.ts";

const State = Type.Object({ items: Items });

/**
 * Saves a window: the items that replace the compacted input, in order. Compaction items are always kept. Readable ones
 * are taken newest first, skipping any that does not fit.
 */
export function saveWindow(window: Item[], retainedTokens: number, usage: TokenUsage | undefined): Validation {
	const opaque = window.filter(isCompaction);
	if (opaque.length === 0) return { ok: false, message: "the reply holds no compaction item", usage };

	const candidates = window.filter((item) => !isSetup(item)).map(withoutMedia);
	let retained = 0;
	let isTrimmed = false;
	const newestFirst = candidates.reverse().filter((item) => {
		if (isCompaction(item)) return true;
		const tokens = estimateItemTokens(item);
		const fits = retained + tokens <= retainedTokens;
		if (fits) retained += tokens;
		else isTrimmed = true;
		return fits;
	});
	// Trimming could part a call from its result or reasoning from its reply, so a trimmed window keeps only user text.
	const items = newestFirst.reverse().filter((item) => !isTrimmed || isCompaction(item) || item.role === "user");
	const opaqueTokens = usage?.output || opaque.reduce((sum, item) => sum + estimateItemTokens(item), 0);
	return { ok: true, state: { items }, tokens: opaqueTokens + retained, usage };
}

/** The checkpoint has seen the images and files. Saving their bytes again would grow the session at every compaction. */
function withoutMedia(item: Item): Item {
	const isMedia = (part: Item | null): boolean => part?.type === "input_image" || part?.type === "input_file";
	if (Array.isArray(item.output) && item.output.some(isMedia)) {
		return { ...item, output: textsOf({ content: item.output }).join("\n") };
	}
	if (!Array.isArray(item.content) || !item.content.some(isMedia)) return item;
	const texts = textsOf(item);
	return texts.length > 0 ? userMessage(...texts) : userMessage("(attachment)");
}

/**
 * A saved window without the user-role text that the user did not type. An extension's instructions, such as those of a
 * read-only mode, would otherwise outlive the mode. Any other kind of state is returned as it is.
 */
export function withTypedPromptsOnly(state: unknown, prompts: Pick<ReadonlySet<string>, "has">): unknown {
	if (!Value.Check(State, state)) return state;
	const items = state.items.flatMap((item) => {
		if (item.role !== "user") return [item];
		const texts = textsOf(item);
		const typed = texts.filter((text) => prompts.has(text));
		if (typed.length === 0) return [];
		return [typed.length === texts.length ? item : userMessage(...typed)];
	});
	return { ...state, items };
}

/** Swaps Pi's summary message for the saved window. */
export function replayInPlace(replay: Replay): Payload | undefined {
	const parts = splitAtSummary(replay);
	return parts && { ...replay.payload, input: [...parts.before, ...parts.window, ...parts.after] };
}

/**
 * Like `replayInPlace`, but puts the window first, for an item that must open the input or that hides what precedes it.
 */
export function replayFirst(replay: Replay): Payload | undefined {
	const parts = splitAtSummary(replay);
	return parts && { ...replay.payload, input: [...parts.window, ...parts.before, ...parts.after] };
}

function splitAtSummary({
	payload,
	summaryText,
	state,
}: Replay): Record<"before" | "window" | "after", Item[]> | undefined {
	if (!Array.isArray(payload.input) || !Value.Check(State, state) || !state.items.some(isCompaction)) return undefined;
	const input = inputOf(payload);
	const isSummary = ({ role, content }: Item): boolean =>
		role === "user" && Array.isArray(content) && content.length === 1 && content[0]?.text === summaryText;
	const index = input.findIndex(isSummary);
	if (index < 0 || index !== input.findLastIndex(isSummary) || input.some(isCompaction)) return undefined;

	const window = state.items
		.filter((item) => !isSetup(item))
		.map((item) => (isCompaction(item) ? asInput(item) : item));
	return { before: input.slice(0, index), window, after: input.slice(index + 1) };
}

/** `created_by` exists only on output, and `compaction_summary` is an older name. */
function asInput({ created_by: _outputOnly, ...item }: Item): Item {
	return { ...item, type: "compaction" };
}
