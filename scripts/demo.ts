/**
 * Runs one conversation twice through the real Pi, alone and with this extension, and prints what reached the model.
 * With `--fail-native`, the provider refuses to make a checkpoint.
 */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Emulator } from "../test/emulator/index.ts";
import { EXTENSION, runPi, WORK_TOOL } from "../test/support/cli.ts";
import { factsOf } from "../test/support/expect.ts";
import { Home } from "../test/support/home.ts";

const STEPS = 24;
const OPENAI = "openai/gpt-6.2-sol";
const QUESTION = "Which port did the log name?";
/** `carrier` is what the scene claims to show. Only the facts that arrive in it score. */
const SCENES = [
	{ title: `A loop of ${STEPS} steps is compacted`, carrier: "checkpoint", prompt: `[step 0 of ${STEPS} size 12000]` },
	{ title: "Pi restarts", carrier: "checkpoint" },
	{ title: "You switch provider", carrier: "summary", model: "other/other-1" },
	{ title: "You switch back", carrier: "checkpoint" },
];

/** Answers from what it was sent, and failing that searches once if it can. */
function answerQuestion({ kind, lines, tools }) {
	const asked = lines.findLastIndex(({ role, text }) => role === "user" && text === QUESTION);
	if (kind !== "turn" || asked < 0) return undefined;
	const hasSearched = lines.slice(asked).some(({ role }) => role === "tool");
	const port = /listening on port (\d+)/.exec(lines.map(({ text }) => text).join("\n"))?.[1];
	if (port) return { text: `${port}, ${hasSearched ? "found with recall_history" : "still in context"}` };
	if (hasSearched || !tools.includes("recall_history")) return { text: "lost" };
	return { calls: [{ name: "recall_history", arguments: { query: "log port" } }] };
}

async function start(args) {
	const emulator = await Emulator.start({ respond: answerQuestion });
	const home = new Home(emulator, {});
	const notices = new Set();
	async function say(prompt, model = OPENAI) {
		const { stdout, stderr } = await runPi(home, [...WORK_TOOL, ...args, "-c", "--model", model, "-p", prompt]);
		if (stderr) notices.add(stderr.trim());
		return stdout.trim();
	}
	return { emulator, home, notices, say };
}

/** The log is gone afterwards, so only the session file still holds its port. */
async function readLog({ home, say }) {
	const path = home.write(join(home.cwd, "server.log"), "migrations applied\nlistening on port 48213\nready\n");
	await say(`calls: ${JSON.stringify([{ name: "read", arguments: { path: "server.log" } }])}`);
	rmSync(path);
}

async function play({ emulator, say }, { prompt = "Go on.", model }, carrier) {
	await say(prompt, model);
	const facts = factsOf(emulator.last());
	const count = (name) => new Set(facts[name]).size;
	const fallback = carrier === "checkpoint" && count("summary") > 0 ? `, ${count("summary")} in the summary` : "";
	return `${count(carrier)} of ${STEPS - count("verbatim")} in the ${carrier}${fallback}`;
}

function printRow(title, [alone, extended]) {
	console.log(`${title.padEnd(34)}${alone.padEnd(25)}${extended}`);
}

const { values } = parseArgs({ options: { "fail-native": { type: "boolean" } } });
console.log(`The provider is a stand-in, and its model a script that keeps every marked fact it reads and nothing else.
So this shows what reaches a model, not how well a real one remembers.
Each tool result ends in one fact, past the 2,000 characters that Pi's own summariser reads.
`);

const runs = await Promise.all([start([]), start(EXTENSION)]);
const [alone, extended] = runs;
try {
	if (values["fail-native"]) extended.emulator.fail("native", { status: 404 });
	await Promise.all(runs.map(readLog));
	printRow("Compacted facts that arrive", ["Pi alone", "With the extension"]);
	for (const scene of SCENES) {
		printRow(scene.title, await Promise.all([play(alone, scene, "summary"), play(extended, scene, scene.carrier)]));
	}
	printRow("A port that no summary kept", await Promise.all(runs.map(({ say }) => say(QUESTION))));
	for (const notice of extended.notices) console.log(`\n${notice}`);
} finally {
	for (const { emulator, home } of runs) {
		emulator.close();
		home.remove();
	}
}
