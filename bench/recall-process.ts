import { json } from "node:stream/consumers";
import { Pi } from "../test/support/pi.ts";
import { seedHistory } from "./recall-questions.ts";

/** Asks one seed's questions through the tool, in a Pi that has just opened the session file. */
const { seed, megabytes } = await json(process.stdin);

let questions = [];
const pi = await Pi.start({
	window: 272_000,
	seed(manager) {
		// A copy, because a slice of a string would keep the whole source alive.
		questions = structuredClone(seedHistory(manager, seed, megabytes * 1e6));
	},
});
await pi.restart();

function memory() {
	gc();
	gc();
	const { heapUsed, external } = process.memoryUsage();
	return heapUsed + external;
}

const tool = pi.session.getToolDefinition("recall_history");
const ctx = pi.session.extensionRunner.createContext();
async function timed(request) {
	const start = performance.now();
	const { content } = await tool.execute("call", request, undefined, undefined, ctx);
	return { ms: performance.now() - start, text: content[0].text };
}

const before = memory();
// A call without arguments loads the code and reads nothing, which keeps the compiler out of the first search.
await timed({});
const answers = [];
for (const { kind, query, right } of questions) {
	const { ms, text } = await timed({ query });
	const shown = [...text.matchAll(/^\[(\w+)\] /gm)].map(([, id]) => id);
	const place = shown.findIndex((id) => right.includes(id));
	answers.push({ kind, ms, place });
}
const addedBytes = memory() - before;
console.log(JSON.stringify({ addedBytes, answers }));
await pi.stop();
