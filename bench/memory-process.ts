/** Holds some turns of a long session, and prints the memory in use before and after a compaction. */
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { Pi } from "../test/support/pi.ts";
import { filler } from "../test/support/work-tool.ts";
import { SIZES } from "./assumptions.ts";

const { entries, contextTokens, alone } = await json(process.stdin);
const TOKENS_PER_EXCHANGE = 1000;
/** Enough to pass the kept tail, over which earlier requests are remembered. */
const TURNS = 25;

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

const pi = await Pi.start({
	alone,
	seed,
	window: contextTokens * 2 + 100_000,
	pi: { compaction: { keepRecentTokens: 20_000 } },
	emulator: { forgetBodies: true, sizes: { summary: SIZES.piSummary, checkpoint: SIZES.checkpoint } },
});

async function bytesAfterTurns() {
	for (let turn = 0; turn < TURNS; turn++) await pi.prompt(filler(TOKENS_PER_EXCHANGE * 4));
	// Buffers are freed some time after the collection that finds them unused.
	globalThis.gc();
	await sleep(200);
	globalThis.gc();
	const { heapUsed, external } = process.memoryUsage();
	return heapUsed + external;
}

const before = await bytesAfterTurns();
await pi.compact();
const after = await bytesAfterTurns();
await pi.stop();
console.log(JSON.stringify({ before, after }));
