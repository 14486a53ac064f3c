import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { inputTokens } from "../support/expect.ts";
import { Pi } from "../support/pi.ts";
import {
	checkEntries,
	checkRequests,
	checkSearch,
	checkTurn,
	keepsPisTail,
	noteRedactions,
	secretsSent,
	verbatimTokens,
} from "../support/sequence-checks.ts";
import { anyStep, route, STEPS, Story } from "../support/sequence-steps.ts";

const { MODEL_TEST_RUNS = 20, MODEL_TEST_SEED = 1, MODEL_TEST_MINUTES = 10 } = process.env;

const WINDOW = 30_000;
/** Pi leaves a reply no room within 4,096 tokens of the window's end, and the record and its tool take up to 1,000. */
const BRINK = WINDOW - 4096 - 1000;

/** Starts a Pi, and hands `play` the way to take one step on it. A step reports what the other play is compared on. */
async function withPi({ first, keepRecentTokens }, alone, play) {
	const story = new Story();
	const limits = { window: WINDOW, pi: { compaction: { reserveTokens: 8000, keepRecentTokens } } };
	const pi = await Pi.start({ route: first, alone, tool: story.tool, ...limits, settings: { maxRetries: 0 } });
	const overflows = new Set();
	const take = async ([name, argument]) => {
		const [before, hadRedactor] = [pi.emulator.exchanges.length, story.hasRedactor];
		const reply = await STEPS[name].act(pi, argument, story);
		const sent = pi.emulator.exchanges.slice(before);
		noteRedactions(story, sent);
		const overflowed = pi.events.splice(0).filter(({ reason, result }) => reason === "overflow" && result);
		for (const { result } of overflowed) overflows.add(result.firstKeptEntryId);
		return {
			failure: reply && reply.stopReason !== "stop" ? `${reply.stopReason}: ${reply.errorMessage}` : undefined,
			verbatim: reply && verbatimTokens(pi.emulator.last()),
			isOnBrink: reply && inputTokens(reply) > BRINK,
			followsOverflow: overflows.has(pi.compactions.at(-1)?.firstKeptEntryId),
			keepsPisTail: keepsPisTail(pi, keepRecentTokens),
			leaks: hadRedactor && story.hasRedactor ? secretsSent(sent) : [],
		};
	};
	try {
		return await play(take, pi, story);
	} finally {
		await pi.stop();
	}
}

/** What Pi alone does at each step, up to the first turn that it fails or all but fails. From there the two conversations differ. */
function playAlone(setup, steps) {
	return withPi(setup, true, async (take) => {
		const outcomes = [];
		for (const step of steps) {
			const outcome = await take(step);
			if (outcome.failure || outcome.isOnBrink) break;
			outcomes.push(outcome);
		}
		return outcomes;
	});
}

function compare(ours, alone, { keepRecentTokens }) {
	assert.equal(ours.failure, undefined, "Pi alone finishes this turn");
	assert.deepEqual(
		ours.leaks.filter((leak) => !alone.leaks.includes(leak)),
		[],
		"Pi alone does not send this",
	);
	// After an overflow Pi's own cut can leave out even the last prompt, and either play may be the one that overflows.
	if (ours.followsOverflow) return;
	// Pi's cut skips a result that straddles the limit, so a few tokens' difference between the plays can move it far.
	if (ours.keepsPisTail) return;
	// The two compact at different moments, so only what Pi keeps through a compaction can be asked for.
	const owed = Math.min(alone.verbatim ?? 0, keepRecentTokens) / 2;
	assert.ok((ours.verbatim ?? 0) >= owed, `${ours.verbatim} tokens are verbatim, and ${alone.verbatim} with Pi alone`);
}

test("no sequence of turns, compactions, faults and moves does worse than it does on Pi alone", async (t) => {
	const seen = { sequences: 0, checkpoints: 0, prepared: 0, retired: 0, found: 0, withheld: 0 };
	let cutShort = 0;
	const property = fc.asyncProperty(
		fc.record({ first: route, keepRecentTokens: fc.constantFrom(1000, 5000) }),
		fc.array(anyStep, { minLength: 4, maxLength: 24, size: "max" }),
		async (setup, middle) => {
			const steps = [["prompt", 3000], ...middle, ["prompt", 100]];
			const twin = await playAlone(setup, steps);
			cutShort += Number(twin.length < steps.length);
			await withPi(setup, false, async (take, pi, story) => {
				const issuers = new Map();
				for (const [index, alone] of twin.entries()) {
					const ours = await take(steps[index]);
					compare(ours, alone, setup);
					if (ours.verbatim !== undefined) checkTurn(pi);
					checkEntries(pi, issuers);
				}
				checkRequests(pi, story, issuers);
				const { found, withheld } = story.settings.protocol === "none" ? {} : await checkSearch(pi, story);
				seen.sequences++;
				seen.checkpoints += issuers.size;
				seen.prepared += Number(pi.statuses.includes("preparing compaction"));
				seen.retired += Number(pi.file.includes("compaction:retired"));
				seen.found += found ?? 0;
				seen.withheld += withheld ?? 0;
			});
		},
	);
	await fc.assert(property, {
		seed: Number(MODEL_TEST_SEED),
		numRuns: Number(MODEL_TEST_RUNS),
		plugins: [fc.interruptAfterTimeLimit(MODEL_TEST_MINUTES * 60_000)],
	});
	t.diagnostic(JSON.stringify({ ...seen, cutShort }));
	assert.ok(Object.values(seen).every(Boolean), "the sequences reached every state");
	assert.ok(cutShort < seen.sequences / 4, "Pi alone finished most sequences");
});
