import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { randomSource, shuffled } from "../scripts/random.ts";
import { stringsOf } from "../src/strings.ts";
import { user } from "../test/support/history.ts";
import { QUESTIONS } from "./recall-questions.ts";
import { prompt, read, reply, STORY } from "./recall-story.ts";

const PACKAGES = join(import.meta.dirname, "..", "node_modules");
const LINES_PER_READ = 300;

/** The installed packages' own files, without bundles and minified code. */
function* sourceReads(random) {
	const paths = globSync("**/*.{js,ts,md}", { cwd: PACKAGES }).filter((path) => !/bundle|\.min\./.test(path));
	for (const path of shuffled(random, paths.sort())) {
		if (!statSync(join(PACKAGES, path)).isFile()) continue;
		const lines = readFileSync(join(PACKAGES, path), "utf8").split("\n");
		if (lines.length < 20 || lines.some((line) => line.length > 2000)) continue;
		for (let start = 0; start < Math.min(lines.length, 5 * LINES_PER_READ); start += LINES_PER_READ) {
			yield { path, text: lines.slice(start, start + LINES_PER_READ).join("\n") };
		}
	}
}

/** About `bytes` of reading unrelated code, with the small talk that goes with it. */
function background(random, bytes) {
	const turns = [];
	let size = 0;
	for (const { path, text } of sourceReads(random)) {
		if (random() < 0.1) turns.push(prompt(`Now look at ${path} and see whether it needs a change.`));
		turns.push(read(path, text));
		if (random() < 0.2) turns.push(reply(`I read ${path}. There is no error in it, so I will check the tests next.`));
		size += text.length;
		if (size >= bytes) return turns;
	}
	throw new Error(`node_modules holds only enough source for ${size} bytes`);
}

/** Compacts all that a session holds, and gives each question that lacks `ids` the entries that hold its answer. */
function compact(manager, questions) {
	const entries = manager.getBranch();
	const holding = (answer) =>
		entries.filter(({ message }) => stringsOf(message?.content).some((text) => text.includes(answer)));
	manager.appendCompaction("The work so far.", user(manager, "Go on."), 0);
	return questions.map(({ query, answer, ids = holding(answer).map(({ id }) => id) }) => ({ query, answer, ids }));
}

/** Writes the story into a session, spread over about `bytes` of other work, and returns the questions about it. */
export function seedStory(manager, seed, bytes) {
	const other = bytes > 0 ? background(randomSource(`recall ${seed}`), bytes) : [];
	const share = Math.ceil(other.length / STORY.length);
	for (const turn of STORY.flatMap((turn) => [turn, ...other.splice(0, share)])) turn(manager);
	return compact(manager, QUESTIONS);
}

/** Copies every message of a session file, which is only read, and returns the questions with the copies' ids. */
export function seedFile(manager, path, questions) {
	const entries = parseSessionEntries(readFileSync(path, "utf8")).filter(({ type }) => type === "message");
	const copies = new Map(entries.map(({ id, message }) => [id, manager.appendMessage(message)]));
	return compact(
		manager,
		questions.map((question) => ({ ...question, ids: question.ids?.map((id) => copies.get(id)) })),
	);
}
