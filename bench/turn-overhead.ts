/** Times this extension's handlers over some turns of a long session, and prints the result as JSON. */
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import providerCompaction from "../src/index.ts";
import { Pi } from "../test/support/pi.ts";
import { filler } from "../test/support/work-tool.ts";
import { median } from "./report.ts";

const { entries, contextTokens, alone, checkpoint } = JSON.parse(process.argv[2]);
const TOKENS_PER_EXCHANGE = 1000;

function seed(manager) {
	const exchange = (length) => {
		const id = manager.appendMessage({ role: "user", content: filler(length), timestamp: 1 });
		manager.appendMessage(fauxAssistantMessage(filler(length), { timestamp: 1 }));
		return id;
	};
	const live = contextTokens / TOKENS_PER_EXCHANGE;
	for (let count = 0; count < entries / 2 - live; count++) exchange(40);
	manager.appendCompaction("An earlier summary.", exchange(40), 0);
	for (let count = 0; count < live; count++) exchange(TOKENS_PER_EXCHANGE * 2);
}

let spent = 0;
const timed = (handler) => async (event, ctx) => {
	const start = performance.now();
	const result = await handler(event, ctx);
	spent += performance.now() - start;
	return result;
};
const extension = (pi) => providerCompaction({ ...pi, on: (name, handler) => pi.on(name, timed(handler)) });
const pi = await Pi.start({
	extension,
	alone,
	seed,
	window: contextTokens * 2 + 100_000,
	pi: { compaction: { keepRecentTokens: checkpoint ? contextTokens - 20_000 : 20_000 } },
	emulator: { forgetBodies: true, sizes: { checkpoint: 14_200 } },
});
if (checkpoint) await pi.compact();

const times = [];
for (let turn = 0; turn < 30; turn++) {
	spent = 0;
	const request = await pi.prompt(filler(4000));
	if (!alone && request.hasCheckpoint !== Boolean(checkpoint)) throw new Error("this is not the case to be measured");
	times.push(spent);
}
globalThis.gc();
const { heapUsed, external } = process.memoryUsage();
await pi.stop();
console.log(JSON.stringify({ turnMs: median(times), megabytes: (heapUsed + external) / 1e6 }));
