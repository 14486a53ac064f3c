/** Runs one conversation twice through the real Pi, alone and with this extension, and prints what the model got. */
import { Emulator } from "../test/emulator/index.ts";
import { EXTENSION, runPi, WORK_TOOL } from "../test/support/cli.ts";
import { factsOf } from "../test/support/expect.ts";
import { Home } from "../test/support/home.ts";

const STEPS = 24;
const SOL = ["--model", "openai/gpt-6.2-sol"];
const SCENES = [
	[`A tool loop of ${STEPS} steps crosses the threshold.`, [...SOL, "-p", `[step 0 of ${STEPS} size 12000]`]],
	["Pi restarts.", ["-c", ...SOL, "-p", "Go on."]],
	["The user switches to another provider.", ["-c", "--model", "other/other-1", "-p", "Go on."]],
	["The user switches back.", ["-c", ...SOL, "-p", "Go on."]],
];

async function start(name, args) {
	const emulator = await Emulator.start();
	return { name, args: [...WORK_TOOL, ...args], emulator, home: new Home(emulator, {}) };
}

async function play({ name, args, emulator, home }, scene) {
	const { stderr } = await runPi(home, [...args, ...scene]);
	const { lines, hasCheckpoint } = emulator.last();
	const { checkpoint, summary, verbatim } = factsOf({ lines });
	const history = hasCheckpoint ? "the checkpoint" : "the text summary";
	const known = new Set([...checkpoint, ...summary, ...verbatim]).size;
	const results = lines.filter((line) => line.role === "tool").length;
	console.log(
		`  ${name.padEnd(16)}sent ${`${history} + ${results} results`.padEnd(31)}can recall ${known} of ${STEPS} facts`,
	);
	if (stderr) console.log(stderr.trimEnd().replace(/^/gm, "    > "));
}

console.log(`The provider is a stand-in on this machine, and its model is a script that forgets nothing it is sent.
So this shows what reaches a model, and says nothing about how well a real one remembers.
Each tool result ends in one fact. Pi's summariser reads only the first 2,000 characters of a result.`);

const runs = [await start("Pi alone", []), await start("with extension", EXTENSION)];
try {
	for (const [index, [title, scene]] of SCENES.entries()) {
		console.log(`\n${index + 1}. ${title}`);
		for (const run of runs) await play(run, scene);
	}
	const { home, args } = runs[1];
	const { stderr } = await runPi(home, [...args, "-c", ...SOL, "-p", "/provider-compaction status"]);
	console.log(`\n${stderr}`);
} finally {
	for (const { emulator, home } of runs) {
		emulator.close();
		home.remove();
	}
}
