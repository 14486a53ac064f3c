import { BYTES_PER_TOKEN } from "../../clip.ts";
import { tokensAtMost } from "../../tokens.ts";
import { withoutFileLists } from "./file-lists.ts";
import type { PastPrompt } from "./past-prompts.ts";
import { asText, gap, quote, RECALL_TOOL, RECORD_TAG, type Revision, withRevision } from "./record-markup.ts";

interface RecordOptions {
	maxTokens: number;
	offersRecall: boolean;
	/** A prompt follows the compacted history, so none in the record is the one in progress. */
	hasNewerPrompt: boolean | undefined;
	/** The prompts that a checkpoint keeps as readable text. The record only marks their place. */
	held?: ReadonlySet<string>;
}

const PREFACE =
	"An automatic record of the user's earlier prompts, oldest first, and not a new message from the user. They may be " +
	"done: start none afresh, and carry on from where the conversation stands.";
const UNFINISHED = "Unless a newer prompt follows this record, the last one may be unfinished.";
const RULES = "A rule in them holds, unless a later prompt changes it, only where no gap follows it.";
const GAPS = "A gap is missing text, which may have changed what precedes it: go by what else you know.";
const INJECTED = "Those from an extension were not typed by the user, and only the newest are here.";
const POINTER = `The ${RECALL_TOOL} tool searches and reads all that was compacted, whole tool results included.`;
/** The share of the record's budget that a long prompt gets, even if older prompts are dropped for it. */
const PROMPT_SHARE = 1 / 5;
const MAX_SKILLS = 20;

/**
 * Writes the record, or "" if there is nothing to record. The budget goes to the first prompt and the newest ones, then
 * to the middles of the long ones, and last to what extensions sent as the user.
 */
export function writeRecord(prompts: readonly PastPrompt[], options: RecordOptions): string {
	const quotable = prompts.filter((prompt) => !prompt.isWithheld && !isHeld(prompt, options));
	const injected = quotable.filter(({ isInjected }) => isInjected).reverse();
	const [first, ...later] = quotable.filter(({ isInjected }) => !isInjected);
	const typed = first ? later.reverse().toSpliced(1, 0, first) : [];

	const write = (typedCount: number, maxBytes: number, injectedCount = 0): string =>
		layOut(prompts, new Set([...typed.slice(0, typedCount), ...injected.slice(0, injectedCount)]), maxBytes, options);
	const fits = (record: string): boolean => tokensAtMost(record) <= options.maxTokens;
	const allBytes = Math.floor(options.maxTokens * BYTES_PER_TOKEN);
	const share = Math.floor(allBytes * PROMPT_SHARE);
	const typedCount = largest(0, typed.length, (count) => fits(write(count, share)));
	const maxBytes = largest(share, allBytes, (bytes) => fits(write(typedCount, bytes)));
	const injectedCount = largest(0, injected.length, (count) => fits(write(typedCount, maxBytes, count)));
	return write(typedCount, maxBytes, injectedCount);
}

/** A text whose record has been brought up to date. If nothing has changed, it is the same to the byte. */
export function reviseRecord(text: string, revision: Revision, offersRecall: boolean): string {
	const ending = `</${RECORD_TAG}>`;
	const offered = offersRecall ? text : text.replace(`${POINTER}\n${ending}`, ending);
	// The prompt that the preface calls unfinished may be the one that is removed.
	return revision.size > 0 ? withRevision(offered.replace(` ${UNFINISHED}`, ""), revision) : offered;
}

/** A summary without its record and file lists. Both are made afresh at each compaction, so they never pile up. */
export function withoutRecord(summary: string): string {
	return withoutFileLists(summary.replace(new RegExp(`\\n{0,2}<${RECORD_TAG}>\\n.*?\\n</${RECORD_TAG}>`, "gs"), ""));
}

function layOut(
	prompts: readonly PastPrompt[],
	quoted: Set<PastPrompt>,
	maxBytes: number,
	options: RecordOptions,
): string {
	const listed = prompts.filter((prompt) => !prompt.isInjected || quoted.has(prompt));
	const placeOf = (prompt: PastPrompt): "here" | "checkpoint" | "nowhere" =>
		quoted.has(prompt) ? "here" : isHeld(prompt, options) ? "checkpoint" : "nowhere";
	const injectedBytes = Math.floor(options.maxTokens * BYTES_PER_TOKEN * PROMPT_SHARE);
	const runs = runsOf(listed, placeOf);
	const body = runs.flatMap(({ key, items }) => {
		if (key === "here") return items.map((prompt) => quote(prompt, prompt.isInjected ? injectedBytes : maxBytes));
		return key === "checkpoint" ? `<quoted-earlier prompts="${items.length}"/>` : gap(items);
	});

	const last = listed.at(-1);
	const preface = [
		PREFACE,
		last?.isLast && quoted.has(last) && !options.hasNewerPrompt && UNFINISHED,
		RULES,
		body.some((text) => text.includes("<gap ")) && GAPS,
		listed.some(({ isInjected }) => isInjected) && INJECTED,
	];
	const invoked = prompts.flatMap(({ skill, isWithheld }) => (skill && !isWithheld ? [asText(skill)] : []));
	const skills = [...new Set(invoked.reverse())].slice(0, MAX_SKILLS);
	const parts = [
		...(runs.some(({ key }) => key !== "checkpoint") ? [preface.filter(Boolean).join(" "), ...body] : []),
		...(skills.length > 0 ? [`Skills invoked: ${skills.join(", ")}`] : []),
		...(options.offersRecall ? [POINTER] : []),
	];
	return parts.length > 0 ? `\n\n<${RECORD_TAG}>\n${parts.join("\n")}\n</${RECORD_TAG}>` : "";
}

/**
 * Whether the checkpoint supplies a prompt. It is replayed only with those that the user typed and that may be sent.
 */
function isHeld({ sent, isInjected, isWithheld }: PastPrompt, { held }: RecordOptions): boolean {
	return !isInjected && !isWithheld && held?.has(sent) === true;
}

/** Groups neighbours that have the same key. */
function runsOf<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): { key: Key; items: Item[] }[] {
	const runs: { key: Key; items: Item[] }[] = [];
	for (const item of items) {
		const [key, run] = [keyOf(item), runs.at(-1)];
		if (run?.key === key) run.items.push(item);
		else runs.push({ key, items: [item] });
	}
	return runs;
}

/** The largest whole number up to `max` that passes a test which all smaller ones pass too, or else `min`. */
function largest(min: number, max: number, passes: (value: number) => boolean): number {
	if (min >= max || passes(max)) return Math.max(min, max);
	let [low, high] = [min, max];
	while (high - low > 1) {
		const middle = Math.floor((low + high) / 2);
		if (passes(middle)) low = middle;
		else high = middle;
	}
	return low;
}
