import { randomSource } from "../scripts/random.ts";
import { SEARCH_PROMPT } from "./quiz.ts";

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

const STATEMENT =
	/(?<changed>changed )?(?<subject>\w+\.\w+) = (?<value>v\w{6})|use (?<ruleValue>v\w{6}) as the (?<rule>[\w ]+),/g;
const SECTIONS = ["Constraints & Preferences", "Progress", "Key Decisions", "Next Steps", "Critical Context"];
const SEARCHES_AT_ONCE = 8;

/** A model that knows only what a request carries. It is never given the answers. */
export function scriptModel(provider: ScriptedProvider, character: Character): void {
	provider.remember = (lines) => condense(lines, character.checkpoint);
	provider.respond = (request) => {
		if (request.kind === "turn") return answerQuiz(request, character);
		if (request.kind !== "summary" && request.kind !== "transcript") return undefined;
		const rest = SECTIONS.map((name) => `## ${name}\nNone.`);
		return { text: [`## Goal\nA review.\n${condense(request.lines, character.summary)}`, ...rest].join("\n\n") };
	};
}

/** Each statement by its subject. A change outranks the value that it replaced, in whichever order they come. */
function read(lines: Line[]): Map<string, { value: string; text: string }> {
	const known = new Map<string, { value: string; text: string }>();
	for (const { 0: text, groups = {} } of lines.flatMap((line) => [...line.text.matchAll(STATEMENT)])) {
		const subject = groups.subject ?? groups.rule ?? "";
		if (groups.changed || !known.has(subject))
			known.set(subject, { value: groups.value ?? groups.ruleValue ?? "", text });
	}
	return known;
}

/** The release code is kept, unless nothing is: the user said that it matters. */
function condense(lines: Line[], share: number): string {
	const isKept = (subject: string): boolean => (subject.startsWith("release.") ? 0 : randomSource(subject)()) < share;
	return [...read(lines)].flatMap(([subject, { text }]) => (isKept(subject) ? [text] : [])).join("\n");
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
