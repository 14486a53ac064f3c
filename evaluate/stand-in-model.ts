import { randomSource, shuffled } from "../scripts/random.ts";
import { SEARCH_PROMPT } from "./quiz.ts";
import { OPENINGS, QUESTIONS_PER_KIND, SESSION_KINDS } from "./session-quiz.ts";

interface Line {
	role: string;
	text: string;
}

interface Request {
	kind: string;
	lines: Line[];
	tools: string[];
}

interface Reply {
	text?: string;
	calls?: { name: string; arguments: object }[];
}

/** The part of the emulator that scripts its model. */
export interface ScriptedProvider {
	respond?(request: Request): Reply | undefined;
	remember?(lines: Line[]): string;
}

export interface Character {
	/** The share of the values that it reads which a summary keeps, from 0 to 1. */
	summary: number;
	checkpoint: number;
	/** How many values it looks up before it is told to. */
	unpromptedSearches: number;
}

/** What the model can know: a made-up setting, a made-up rule, or in any other text the word that ends a phrase. */
const STATEMENT = new RegExp(
	[
		/(?<changed>changed )?(?<subject>\w+\.\w+) = (?<value>v\w{6})/,
		/use (?<value>v\w{6}) as the (?<subject>[\w ]+),/,
		/\b(?<subject>[a-z]{9,20} [a-z]+ [a-z]+) (?<value>[a-z]+)\b/,
	]
		.map(({ source }) => source)
		.join("|"),
	"g",
);
const SECTIONS = ["Constraints & Preferences", "Progress", "Key Decisions", "Next Steps", "Critical Context"];
const SEARCHES_AT_ONCE = 8;

/** A model that knows only what a request carries. It is never given the answers. */
export function scriptModel(provider: ScriptedProvider, character: Character): void {
	provider.remember = (lines) => condense(lines, character.checkpoint);
	provider.respond = (request) => {
		if (request.kind === "turn") return takePart(request.lines) ?? answerQuiz(request, character);
		if (request.kind !== "summary" && request.kind !== "transcript") return undefined;
		const rest = SECTIONS.map((name) => `## ${name}\nNone.`);
		return { text: [`## Goal\nA review.\n${condense(request.lines, character.summary)}`, ...rest].join("\n\n") };
	};
}

/** Each statement by its subject. A change outranks the value that it replaced, in whichever order they come. */
function read(lines: Line[]): Map<string, { value: string; text: string }> {
	const known = new Map<string, { value: string; text: string }>();
	for (const { 0: text, groups = {} } of lines.flatMap((line) => [...line.text.matchAll(STATEMENT)])) {
		const { changed, subject = "", value = "" } = groups;
		if (changed || !known.has(subject)) known.set(subject, { value, text });
	}
	return known;
}

/** The release code is kept, unless nothing is: the user said that it matters. */
function condense(lines: Line[], share: number): string {
	const isKept = (subject: string): boolean => (subject.startsWith("release.") ? 0 : randomSource(subject)()) < share;
	return [...read(lines)].flatMap(([subject, { text }]) => (isKept(subject) ? [text] : [])).join("\n");
}

/** Writes, answers or marks the questions on a user's conversation, if the last prompt asks for that. */
function takePart(lines: Line[]): Reply | undefined {
	const prompt = lines.findLast(({ role }) => role === "user")?.text ?? "";
	const items = (): string[] => prompt.match(/(?<=^\d+\. ).+/gm) ?? [];
	const keyed = (values: unknown[]): Reply => ({
		text: JSON.stringify(Object.fromEntries(values.map((value, index) => [index + 1, value]))),
	});
	if (prompt.startsWith(OPENINGS.writing)) return { text: JSON.stringify(writeQuestions(prompt)) };
	if (prompt.startsWith(OPENINGS.marking)) {
		const answers: { expected: string; given: unknown }[] = items().map((item) => JSON.parse(item));
		return keyed(answers.map(({ expected, given }) => Number(given === expected)));
	}
	if (!prompt.includes(OPENINGS.answering)) return undefined;
	const known = read(lines.filter(({ text }) => text !== prompt));
	return keyed(items().map((item) => known.get(/<(.+)>/.exec(item)?.[1] ?? "")?.value ?? null));
}

/** It cannot tell one kind from another, so it deals the statements out among them. */
function writeQuestions(prompt: string): object[] {
	const [earlier = "", later = ""] = prompt.split("</earlier-part>");
	const stillInView = read([{ role: "user", text: later }]);
	const statements = [...read([{ role: "user", text: earlier }])].filter(([subject]) => !stillInView.has(subject));
	return shuffled(randomSource("questions"), statements)
		.slice(0, SESSION_KINDS.length * QUESTIONS_PER_KIND)
		.map(([subject, { value }], index) => ({
			kind: SESSION_KINDS[index % SESSION_KINDS.length],
			question: `What goes with <${subject}>?`,
			answer: value,
		}));
}

function answerQuiz({ lines, tools }: Request, { unpromptedSearches }: Character): Reply {
	const start = lines.findLastIndex(({ role, text }) => role === "user" && text.startsWith("Give the value"));
	if (start < 0) return { text: "Noted." };
	const subjects = lines[start]?.text.match(/(?<=^- ).+/gm) ?? [];
	const known = read(lines);

	const since = lines.slice(start);
	const searched = since.filter(({ role }) => role === "tool").length;
	const allowance = since.some(({ text }) => text === SEARCH_PROMPT) ? subjects.length : unpromptedSearches;
	const knownBefore = read(lines.slice(0, start));
	const queries = subjects
		.filter((subject) => !knownBefore.has(subject))
		.slice(searched, Math.min(allowance, searched + SEARCHES_AT_ONCE));
	if (tools.includes("recall_history") && queries.length > 0) {
		return { calls: queries.map((query) => ({ name: "recall_history", arguments: { query } })) };
	}
	const answers = subjects.map((subject) => [subject, known.get(subject)?.value ?? null]);
	return { text: JSON.stringify(Object.fromEntries(answers)) };
}
