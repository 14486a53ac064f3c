/** Measures `recall_history` on the made-up story, or on files: `tsx bench/recall.ts SESSION QUESTIONS ...`. */
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { inProcess } from "./processes.ts";
import { median, percent, table, verdict } from "./report.ts";

const SEEDS = [101, 102, 103];
/** Each size, and the milliseconds that a search may take there. */
const SIZES = [
	{ megabytes: 2, limitMs: 30 },
	{ megabytes: 50, limitMs: 400 },
];
const QUALITY = ["Questions", "First", "Top five", "Answer visible", "Tokens, median"];

const Questions = Type.Array(
	Type.Object({ query: Type.String(), answer: Type.String(), ids: Type.Optional(Type.Array(Type.String())) }),
	{ minItems: 1 },
);

const isFirst = ({ place }) => place === 0;
const isInTopFive = ({ place }) => place >= 0 && place < 5;
const ms = (value) => `${Math.ceil(value)} ms`;

/** `files` lists pairs of a Pi session file and a JSON file of `{ query, answer, ids? }`. */
export async function recallReport(files = []) {
	return files.length > 0 ? filesReport(files) : storyReport();
}

async function storyReport() {
	const rows = [];
	for (const { megabytes, limitMs } of SIZES) {
		// One at a time, so that they do not slow each other down.
		const runs = [];
		for (const seed of SEEDS) runs.push(await inProcess("recall-process.ts", { seed, megabytes }));
		const answers = runs.flat();
		const first = median(runs.map(([answer]) => answer.ms));
		const later = runs.flatMap((run) => run.slice(1).map((answer) => answer.ms));
		const added = Math.max(...answers.map(({ bytes }) => bytes)) / 1e6;
		rows.push([
			`${megabytes} MB`,
			...qualityOf(answers),
			...[first, median(later), Math.max(...later)].map(ms),
			`${Math.ceil(added)} MB`,
			verdict({
				first: answers.filter(isFirst).length >= 0.65 * answers.length,
				"top five": answers.filter(isInTopFive).length >= 0.9 * answers.length,
				tokens: median(answers.map(({ tokens }) => tokens)) <= 800,
				"first search": first <= limitMs,
				"later searches": median(later) <= limitMs,
				memory: added <= 50,
			}),
		]);
	}
	const header = ["History", ...QUALITY, "First search", "Later, median", "Slowest", "Memory", "Targets"];
	return table("Searching the compacted history", header, rows);
}

async function filesReport(files) {
	const runs = [];
	for (const [session, questions] of files) {
		const [header] = parseSessionEntries(readFileSync(session, "utf8"));
		if (header?.type !== "session") throw new Error(`${session} is not a Pi session file.`);
		const answers = await inProcess("recall-process.ts", { session, questions: readQuestions(questions) });
		runs.push({ name: basename(questions), answers });
	}
	runs.push({ name: "All", answers: runs.flatMap(({ answers }) => answers) });
	const rows = runs.map(({ name, answers }) => [name, ...qualityOf(answers)]);
	return table("Searching whole sessions", ["File", ...QUALITY], rows);
}

function readQuestions(path) {
	const questions = path && JSON.parse(readFileSync(path, "utf8"));
	if (Value.Check(Questions, questions)) return questions;
	throw new Error('Each session file needs a file of questions after it: [{ "query": "...", "answer": "..." }].');
}

function qualityOf(answers) {
	const shareOf = (test) => percent(answers.filter(test).length, answers.length);
	const shares = [isFirst, isInTopFive, ({ isVisible }) => isVisible].map(shareOf);
	return [answers.length, ...shares, median(answers.map(({ tokens }) => tokens))];
}

if (import.meta.main) {
	const paths = process.argv.slice(2);
	const files = paths.flatMap((path, index) => (index % 2 === 0 ? [[path, paths[index + 1]]] : []));
	await recallReport(files).then(console.log, ({ message }) => {
		console.error(message);
		process.exitCode = 1;
	});
}
