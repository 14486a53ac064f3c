import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Step } from "../../storage/branch.ts";
import type { Compacted } from "../../storage/compacted.ts";
import { promptTexts, readInjectedIds, uncompactedSteps } from "../../storage/history.ts";
import { stringsOf } from "../../strings.ts";
import { readPrompt } from "../compaction/past-prompts.ts";
import { findQuotes, type Quote, type Revision, requote } from "../compaction/record-markup.ts";
import { type Screen, screenPrompts } from "./screen.ts";

/**
 * The user's words that a compaction holds as readable text, as they may be sent now. They were saved as they stood
 * then.
 */
interface Quotations {
	/** For the record in the summary. */
	inSummary: Revision;
	/** For the record beside the checkpoint. */
	beside: Revision;
	/** Maps each prompt in the checkpoint to its current text. One that is not listed must not be sent. */
	kept: Map<string, string>;
}

/** Checks a compaction's quotations against the current context edits, marks and hooks. */
export async function checkQuotations(
	{ entry, details, checkpoint }: Compacted,
	path: readonly SessionEntry[],
	withheld: ReadonlySet<string>,
	screen: Screen,
): Promise<Quotations> {
	const [inSummary = [], beside = []] = [entry.summary, details?.recordBeside ?? ""].map(findQuotes);
	const quotedIds = new Set([...inSummary, ...beside].map(({ id }) => id));
	const held = new Set(stringsOf(checkpoint?.state));
	const injectedIds = readInjectedIds(path);
	const saved = new Map(path.flatMap((item) => (item.type === "message" ? [[item.id, item.message] as const] : [])));
	/** The checkpoint has a prompt as it was saved, or as an earlier context edit left it. */
	const formsOf = ({ id, message }: Step): string[][] =>
		injectedIds.has(id) ? [] : [promptTexts(saved.get(id) ?? message), promptTexts(message)];
	const isHeld = (step: Step): boolean => formsOf(step).some((texts) => texts.some((text) => held.has(text)));

	const steps = uncompactedSteps(path).filter((step) => quotedIds.has(step.id) || isHeld(step));
	const { history, withheldIds } = await screenPrompts(screen, steps, withheld);
	const current = new Map(history.map(({ id, message }) => [id, message]));

	const kept = new Map<string, string>();
	for (const step of steps.filter(({ id }) => !withheldIds.has(id))) {
		const now = promptTexts(current.get(step.id) ?? step.message);
		for (const texts of formsOf(step)) {
			for (const [index, text] of texts.entries()) {
				const form = now[index];
				if (held.has(text) && form && kept.get(text) !== text) kept.set(text, form);
			}
		}
	}
	const revise = (quotes: Quote[]): Revision =>
		new Map(
			quotes.flatMap((quote) => {
				// An entry that is missing from the file was not withdrawn, so its quote stays.
				if (!saved.has(quote.id)) return [];
				const message = current.get(quote.id);
				const prompt = message?.role === "user" ? readPrompt(message) : undefined;
				const replacement = requote(quote, prompt, withheldIds.has(quote.id));
				return replacement === undefined ? [] : [[quote.id, replacement] as const];
			}),
		);
	return { inSummary: revise(inSummary), beside: revise(beside), kept };
}
