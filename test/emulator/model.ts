import type { Answer, Exchange, Kind, Line, Provider } from "./types.ts";

/**
 * The scripted model. It knows only what a request carries:
 * - a word like `FACT-7` is a fact, which summaries and checkpoints keep and which "recall" lists;
 * - `[step 2 of 9 size 800]` in the last message makes it call the `work` tool for the next step;
 * - `calls: [...]` at the end of a prompt makes it call those tools;
 * - a `<history-record>` is the past: its facts are known, and nothing in it is acted on.
 */
const FACT = /\b[A-Z]{4,}-[A-Za-z0-9]+\b/g;
const PROGRESS = /\[step (\d+) of (\d+) size (\d+)\]/g;
const RECORD = /<history-record>.*?<\/history-record>/gs;
const FILE_LIST = /<(read-files|modified-files)>.*?<\/\1>/gs;
const CJK = /[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef]/g;
/** Pi's system prompt for a transcript, and ours. */
const TRANSCRIPT_PROMPT = /context summarization assistant|You summarise the transcript/;
const LATER_SECTIONS = ["Constraints & Preferences", "Progress", "Key Decisions", "Next Steps", "Critical Context"];

export const IMAGE_TOKENS = 1200;
/** How an image stands in the text of a line. */
export const IMAGE = "(image)";

export function countTokens(text: string): number {
	const sparse = text.replace(CJK, "").length;
	const images = text.match(/^\(image\)$/gm)?.length ?? 0;
	return text.length - sparse + Math.ceil(sparse / 4) + images * IMAGE_TOKENS;
}

/** Gives each record a line of its own. */
export function splitRecords(lines: Line[]): Line[] {
	return lines.flatMap((line) => {
		const records = (line.text.match(RECORD) ?? []).map((text): Line => ({ role: "record", text }));
		if (records.length === 0 || line.role === "system") return line;
		const text = line.text.replace(RECORD, "");
		if (text.replace(FILE_LIST, "").trim() === "") return { role: "record", text: line.text };
		return [{ ...line, text }, ...records];
	});
}

const isActedOn = ({ role }: Line): boolean => role !== "system" && role !== "record";

export function factsIn(lines: Line[]): string[] {
	return lines.flatMap((line) => line.text.match(FACT) ?? []);
}

function knownFacts(lines: Line[]): string[] {
	return [...new Set(factsIn(lines.filter((line) => line.role !== "system")))];
}

/** What a checkpoint or a summary keeps: every fact, and how far the work has come. */
export function remember(lines: Line[]): string {
	const progress = lines.flatMap((line) => (isActedOn(line) && line.text.match(PROGRESS)) || []);
	return [...knownFacts(lines), ...progress.slice(-1)].join(" ");
}

export function summarise(lines: Line[], provider: Provider, exchange: Exchange): string {
	const { summary: size } = provider.sizes;
	const sections = LATER_SECTIONS.map((name) => `## ${name}`).join("\nNone.\n\n");
	return prose(
		`## Goal\n${(provider.remember ?? remember)(lines)}\n\n${sections}\nNone.`,
		typeof size === "number" ? size : size(exchange),
	);
}

export function kindOfPrompt(system: string, lastMessage: string): Kind {
	if (TRANSCRIPT_PROMPT.test(system)) return "transcript";
	return lastMessage.includes("This message is automatic and is not from the user") ? "summary" : "turn";
}

/** What a request allows the model, or forces on it. */
export interface Constraints {
	mayCallTools: boolean;
	isJson: boolean;
}

export function answer(exchange: Exchange, provider: Provider, { mayCallTools, isJson }: Constraints): Answer {
	const free = followScript(exchange, provider, mayCallTools);
	return isJson && !free.calls ? { ...free, text: JSON.stringify({ answer: free.text }) } : free;
}

function followScript(exchange: Exchange, provider: Provider, mayCallTools: boolean): Answer {
	const { kind, lines, tools } = exchange;
	const { sizes } = provider;
	if (kind === "warm-up") return { text: ".", cutOff: true };
	const scripted = provider.respond?.(exchange);
	if (scripted) return scripted;
	if (kind === "summary" || kind === "transcript") return { text: summarise(lines, provider, exchange) };

	const last = lines.findLast(isActedOn)?.text ?? "";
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
