/**
 * Runs one conversation twice through the real Pi, alone and with this extension, and prints what happened in each.
 * With `--fail-native`, the provider refuses to make a checkpoint.
 */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { duration } from "../src/ui/format.ts";
import { Emulator } from "../test/emulator/index.ts";
import { EXTENSION, RpcPi, WORK_TOOL } from "../test/support/cli.ts";
import { Home } from "../test/support/home.ts";
import { markdownTable } from "./markdown-table.ts";

const SUMMARY_MS = 1500;
const STEP_MS = 500;
/** Pi's default sizes, and a task that outgrows the window once. */
const SETUP = { window: 128_000, pi: { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } } };
const TASK = "[step 0 of 42 size 12000]";
const RULE = "Never push to main.";
const QUESTION = "Which port did the log name?";
const OPENAI = { provider: "openai", modelId: "gpt-6.2-sol" };
const OTHER = { provider: "other", modelId: "other-1" };

/** Answers from what it was sent, and failing that searches once if it can. */
function answerQuestion({ kind, lines, tools }) {
	const asked = lines.findLastIndex(({ role, text }) => role === "user" && text.includes(QUESTION));
	if (kind !== "turn" || asked < 0) return undefined;
	const hasSearched = lines.slice(asked).some(({ role }) => role === "tool");
	const port = /listening on port (\d+)/.exec(lines.map(({ text }) => text).join("\n"))?.[1];
	if (port) return { text: hasSearched ? `looks it up with recall_history: ${port}` : `still has it: ${port}` };
	if (!tools.includes("recall_history")) return { text: "has no search of its history" };
	if (hasSearched) return { text: "finds nothing" };
	return { calls: [{ name: "recall_history", arguments: { query: "log port" } }] };
}

/** A provider that takes its time over a summary. To keep the demo short, a step takes time only meanwhile. */
async function startProvider() {
	let summaryEndsAt = 0;
	const meanwhile = { steps: 0 };
	function latencyMs({ kind }) {
		if (kind === "summary" || kind === "transcript") {
			summaryEndsAt = Date.now() + SUMMARY_MS;
			return SUMMARY_MS;
		}
		if (kind !== "turn" || Date.now() >= summaryEndsAt) return 0;
		meanwhile.steps++;
		return STEP_MS;
	}
	return { emulator: await Emulator.start({ respond: answerQuestion, latencyMs }), meanwhile };
}

/** Resolves with how long Pi stood still for compacting. */
async function work(pi) {
	let [startedAt, waitedMs] = [0, 0];
	const settled = pi.next(({ type }) => {
		if (type === "compaction_start") startedAt = performance.now();
		if (type === "compaction_end") waitedMs += performance.now() - startedAt;
		return type === "agent_settled";
	});
	await Promise.all([settled, pi.prompt(TASK)]);
	return waitedMs;
}

/** The forms in which a request holds the compacted history. */
function formsIn({ hasCheckpoint, lines }) {
	const hasSummary = lines.some(({ text }) => text.includes("was compacted into the following summary"));
	return [hasCheckpoint && "checkpoint", hasSummary && "summary"].filter(Boolean).join(" and ") || "neither";
}

/** Plays the conversation, and returns what was seen under each heading. */
async function play(extension, { failsNative = false } = {}) {
	await using cleanUp = new AsyncDisposableStack();
	const { emulator, meanwhile } = await startProvider();
	cleanUp.defer(() => emulator.close());
	if (failsNative) emulator.fail("native", { status: 404 });
	const home = cleanUp.adopt(new Home(emulator, SETUP), (home) => home.remove());
	const startPi = () => cleanUp.adopt(new RpcPi(home, [...WORK_TOOL, ...extension, "-c"]), (pi) => pi.stop());
	async function nextRequest(pi, model) {
		await pi.send("set_model", model);
		await pi.prompt("Go on.");
		return formsIn(emulator.last());
	}

	const first = startPi();
	const log = home.write(join(home.cwd, "server.log"), "migrations applied\nlistening on port 48213\nready\n");
	await first.prompt(RULE);
	await first.prompt(`calls: ${JSON.stringify([{ name: "read", arguments: { path: "server.log" } }])}`);
	// From here on, only the session file holds the port.
	rmSync(log);
	const waitedMs = await work(first);
	const seen = {
		"Steps taken while the summary is written": meanwhile.steps,
		"The wait when Pi compacts": duration(waitedMs),
		"The next request carries": await nextRequest(first, OPENAI),
	};
	await first.stop();

	const second = startPi();
	seen["... after a restart"] = await nextRequest(second, OPENAI);
	seen["... on another provider"] = await nextRequest(second, OTHER);
	seen["... back on the first"] = await nextRequest(second, OPENAI);
	const isVerbatim = emulator.last().lines.some(({ text }) => text.includes(RULE));
	seen[`Your first prompt, "${RULE}"`] = isVerbatim ? "is sent word for word" : "is left to the summary";
	await second.prompt(QUESTION);
	seen["Asked for a port in a log now deleted, it"] = (await second.send("get_last_assistant_text")).data.text;
	return { seen, notices: new Set([...first.notices, ...second.notices]) };
}

const { values } = parseArgs({ options: { "fail-native": { type: "boolean" } } });
console.log(`One long task in the real Pi, alone and with this extension.
The provider is a stand-in that takes ${duration(SUMMARY_MS)} over each request for a summary, and its model is a script.
So this shows what is sent and when, and nothing about what a real model remembers.
`);

const [alone, extended] = await Promise.all([play([]), play(EXTENSION, { failsNative: values["fail-native"] })]);
const rows = Object.keys(alone.seen).map((heading) => [heading, alone.seen[heading], extended.seen[heading]]);
console.log(markdownTable(["", "Pi alone", "With the extension"], rows));
console.log("\nA checkpoint is the provider's own compacted form of the history, which only that provider can read.");
for (const notice of extended.notices) console.log(`\n${notice}`);
