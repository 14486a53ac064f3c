import type { Answer, Exchange, Kind, Line, Provider } from "./types.ts";

/**
 * The scripted model. It knows only what a request carries:
 * - a word like `FACT-7` is a fact, which summaries and checkpoints keep and which "recall" lists;
 * - `[step 2 of 9 size 800]` in the last message makes it call the `work` tool for the next step;
 * - `calls: [...]` at the end of a prompt makes it call those tools.
 */
const FACT = /\b[A-Z]{4,}-[A-Za-z0-9]+\b/g;
const PROGRESS = /\[step (\d+) of (\d+) size (\d+)\]/g;

export const IMAGE_TOKENS = 1200;

export function countTokens(text: string): number {
	return Math.ceil(text.length / 4);
}

export function factsIn(lines: Line[]): string[] {
	return lines.flatMap((line) => line.text.match(FACT) ?? []);
}

function knownFacts(lines: Line[]): string[] {
	return [...new Set(factsIn(lines.filter((line) => line.role !== "system")))];
}

/** What a checkpoint or a summary keeps: every fact, and how far the work has come. */
export function remember(lines: Line[]): string {
	const progress = lines.flatMap((line) => (line.role === "system" ? [] : (line.text.match(PROGRESS) ?? [])));
	return [...knownFacts(lines), ...progress.slice(-1)].join(" ");
}

export function summarise(lines: Line[], tokens: number): string {
	return prose(`## Goal\n${remember(lines)}\n\n## Critical Context\n`, tokens);
}

export function kindOfPrompt(system: string, lastMessage: string): Kind {
	if (system.includes("context summarization assistant")) return "transcript";
	return lastMessage.includes("Summarise the conversation above") ? "summary" : "turn";
}

export function answer({ kind, lines, tools }: Exchange, { sizes }: Provider, mayCallTools: boolean): Answer {
	if (kind === "warm-up") return { text: ".", cutOff: true };
	if (kind === "summary" || kind === "transcript") return { text: summarise(lines, sizes.summary) };

	const last = lines.findLast((line) => line.role !== "system")?.text ?? "";
	const [, step, of, size] = [...last.matchAll(PROGRESS)].at(-1)?.map(Number) ?? [];
	const asked = /calls: (\[.*\])$/.exec(last)?.[1];
	const calls: NonNullable<Answer["calls"]> = asked ? JSON.parse(asked) : [];
	if (step < of) calls.push({ name: "work", arguments: { step: step + 1, of, size } });
	const declared = tools.map((name) => name.toLowerCase());
	if (mayCallTools && calls.length > 0 && calls.every((call) => declared.includes(call.name))) {
		return { calls, text: sizes.commentary > 0 ? prose("Next step.", sizes.commentary) : undefined };
	}
	if (/\brecall\b/i.test(last)) return { text: `I recall: ${knownFacts(lines).join(" ")}` };
	return { text: prose("Done.", sizes.reply) };
}

function prose(opening: string, tokens: number): string {
	return opening.padEnd(tokens * 4, " and so on").trimEnd();
}

export function outputTokens({ text = "", calls }: Answer): number {
	return countTokens(text + (calls ? JSON.stringify(calls) : ""));
}
