/** Asks questions through the tool, in a Pi that has just opened the session. */
import { json } from "node:stream/consumers";
import { estimateText } from "../src/tokens.ts";
import { Pi } from "../test/support/pi.ts";
import { seedFile, seedStory } from "./recall-history.ts";

const input = await json(process.stdin);

let questions = [];
const pi = await Pi.start({
	window: 272_000,
	seed(manager) {
		questions = input.session
			? seedFile(manager, input.session, input.questions)
			: seedStory(manager, input.seed, input.megabytes * 1e6);
	},
});
await pi.restart();

const tool = pi.session.getToolDefinition("recall_history");
const ctx = pi.session.extensionRunner.createContext();
const ask = async (request) => (await tool.execute("call", request, undefined, undefined, ctx)).content[0].text;

function memory() {
	const { heapUsed, external } = process.memoryUsage();
	return heapUsed + external;
}

// A call without arguments loads the code and reads nothing.
await ask({});
const answers = [];
for (const { query, ids, answer } of questions) {
	gc();
	const before = { bytes: memory(), time: process.threadCpuUsage() };
	const page = await ask({ query });
	const { user, system } = process.threadCpuUsage(before.time);
	// A hit is its heading's entry, and the result that is shown whole under a call.
	const hits = page.split(/^(?=\[\w+\] .* UTC)/m).slice(1);
	answers.push({
		ms: (user + system) / 1000,
		bytes: memory() - before.bytes,
		place: hits.findIndex((hit) => ids.some((id) => hit.startsWith(`[${id}]`) || hit.includes(` [${id}]: `))),
		isVisible: page.includes(answer),
		tokens: estimateText(page),
	});
}
console.log(JSON.stringify(answers));
await pi.stop();
