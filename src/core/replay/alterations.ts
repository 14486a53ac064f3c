import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Payload } from "../../contract.ts";
import { isFinishedReply, type Step } from "../../storage/branch.ts";
import { stringsOf } from "../../strings.ts";
import type { Outgoing } from "../policy/snapshot.ts";

// Comparing the branch with the strings of a final payload catches an edit in any hook, in any wire format.

/** Enough of an image to tell it from another. */
const IMAGE_MARK_LENGTH = 256;
const DATA_URL_PREFIX_LENGTH = 64;

/** What a request must hold of one message. */
interface Content {
	texts: string[];
	/** Some formats carry a call's arguments as one JSON text, and others as values. */
	calls: { json: string; values: string[] }[];
	images: string[];
}

export interface Comparison {
	unaltered: string[];
	altered: string[];
	/** The length of all the request's text. */
	characters: number;
	/** Whether another payload holds words of the altered entries that this request lacks. */
	isUndoneBy(other: Payload): boolean;
}

const contents = new WeakMap<AgentMessage, Content>();

/** Which of the steps reached the model whole, by entry id. */
export function compare(steps: readonly Step[], request: Outgoing, sendsImages: boolean): Comparison {
	const expected = expectedOf(steps.filter((step) => !(step.kept && request.lacksKeptTail)));
	const sent = stringsOf(request.payload);
	const exact = new Set(sent);
	const isWhole = wholeIn(exact, expected, sendsImages);
	const { whole = [], altered = [] } = Object.groupBy(expected, (content) => (isWhole(content) ? "whole" : "altered"));
	let hiddenWords: Set<string> | undefined;
	return {
		unaltered: whole.map(({ id }) => id),
		altered: altered.map(({ id }) => id),
		characters: sent.reduce((sum, text) => sum + text.length, 0),
		isUndoneBy(other) {
			const extra = altered.length > 0 ? stringsOf(other).filter((text) => !exact.has(text)) : [];
			if (extra.length === 0) return false;
			hiddenWords ??= wordsMissing(altered, sent);
			return [...wordsOf(extra)].some((word) => hiddenWords?.has(word));
		},
	};
}

/** Whether the strings of a request hold all of a message. They may hold more. */
export function isHeldWhole(message: AgentMessage, sent: readonly string[], sendsImages: boolean): boolean {
	const content = contentOf(message);
	return wholeIn(new Set(sent), [content], sendsImages)(content);
}

function wholeIn(exact: ReadonlySet<string>, expected: Content[], sendsImages: boolean): (content: Content) => boolean {
	const known = new Set(expected.flatMap(({ texts, calls }) => [...texts, ...calls.map(({ json }) => json)]));
	const others = [...exact].filter((text) => !known.has(text));

	const hasText = (text: string): boolean => {
		if (exact.has(text)) return true;
		// Pi trims, joins and prefixes text, and drops lone surrogates.
		const plain = text.replace(/\p{Surrogate}/gu, "").trim();
		const forms = [plain, JSON.stringify(text).slice(1, -1)];
		return !plain || exact.has(plain) || others.some((other) => forms.some((form) => other.includes(form)));
	};
	const hasImage = (data: string): boolean => {
		const mark = data.slice(0, IMAGE_MARK_LENGTH);
		return others.some((other) => other.slice(0, DATA_URL_PREFIX_LENGTH + IMAGE_MARK_LENGTH).includes(mark));
	};
	return ({ texts, calls, images }) =>
		texts.every(hasText) &&
		calls.every(({ json, values }) => exact.has(json) || values.every(hasText)) &&
		(!sendsImages || images.every(hasImage));
}

/**
 * The words of altered entries that the request lacks. Only words from the branch count, so a passing hint that another
 * extension added to an earlier request is not taken for hidden text.
 */
function wordsMissing(altered: Content[], sent: string[]): Set<string> {
	const words = wordsOf(
		altered.flatMap(({ texts, calls, images }) => [...texts, ...calls.flatMap(({ values }) => values), ...images]),
	);
	for (const word of wordsOf(sent)) words.delete(word);
	return words;
}

function wordsOf(texts: readonly string[]): Set<string> {
	const words = new Set<string>();
	// An escape in JSON text ends a word, as the character that it stands for would.
	for (const text of texts) for (const word of text.split(/\\[nrt]|[^\p{L}\p{N}_-]+/u)) words.add(word);
	words.delete("");
	return words;
}

function expectedOf(steps: readonly Step[]): (Content & { id: string })[] {
	const expected = steps
		.filter(({ message }) => message.role !== "system" && message.role !== "compactionSummary")
		.map(({ id, message }) => ({ id, ...contentOf(message) }));
	// System messages amend one another, so each is judged by the prompt that is in force.
	const system = getCurrentSystemMessage(steps.map((step) => step.message));
	const prompt = { texts: stringsOf([system?.content, system?.sections]), calls: [], images: [] };
	return [...expected, ...steps.flatMap(({ id, message }) => (message.role === "system" ? [{ id, ...prompt }] : []))];
}

function contentOf(message: AgentMessage): Content {
	const known = contents.get(message);
	if (known) return known;
	const found: Content = { texts: [], calls: [], images: [] };
	const isSent = message.role !== "assistant" || isFinishedReply(message);
	for (const { content } of isSent ? convertToLlm([message]) : []) {
		for (const part of typeof content === "string" ? [{ type: "text", text: content } as const] : content) {
			if (part.type === "text") found.texts.push(part.text);
			else if (part.type === "image") found.images.push(part.data);
			else if (part.type === "toolCall")
				found.calls.push({ json: JSON.stringify(part.arguments), values: stringsOf(part.arguments) });
		}
	}
	contents.set(message, found);
	return found;
}
