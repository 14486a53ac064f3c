import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { factsIn } from "./emulator/model.ts";
import { assertKnowsOnce } from "./support/expect.ts";
import { Pi } from "./support/pi.ts";
import { ROUTES } from "./support/routes.ts";
import { filler, workTool } from "./support/work-tool.ts";

const { MODEL_TEST_RUNS = 60, MODEL_TEST_SEED = 1, MODEL_TEST_MINUTES = 10 } = process.env;

/** Any other error is the emulator refusing a request of ours, such as a tool result parted from its call. */
const EXPECTED_ERRORS = [
	/^$|Emulated failure/,
	/thread_unsupported/,
	/context_length_exceeded|prompt is too long/,
	// The settings named a protocol that this backend lacks.
	/Invalid input type 'compaction_trigger'|Unsupported parameter: context_management/,
];

const route = fc.constantFrom("openai", "codex", "azure", "gateway", "secondGateway", "xai", "anthropic", "other");
const fault = fc.constantFrom(
	{ status: 400 },
	{ status: 404 },
	{ status: 429 },
	{ status: 500 },
	{ answer: { text: "" } },
	{ answer: { text: "## Goal\nHalf", cutOff: true } },
	{ respond: (response) => response.destroy() },
);
const settings = fc.record(
	{
		enabled: fc.boolean(),
		protocol: fc.constantFrom("auto", "none", "remote-v2", "context-management"),
		prepareAhead: fc.boolean(),
		compactionModel: fc.constant("gpt-6-luna"),
		replacementTokenBudget: fc.constantFrom(0, 700),
	},
	{ requiredKeys: [] },
);

const textsOf = (entries) =>
	entries.map((entry) => ({ text: entry.type === "message" ? JSON.stringify(entry.message.content) : "" }));
/** Every fact that was ever said on this branch, read from the raw messages and not from any compaction. */
const factsOn = (entries) => [...new Set(factsIn(textsOf(entries)))];
const restingPoint = (entries, index) => {
	const points = entries.filter((entry) => entry.type === "compaction" || entry.message?.stopReason === "stop");
	return points[index % points.length]?.id;
};

async function takeTurn(pi, text) {
	const request = await pi.prompt(`NOTE-${pi.emulator.exchanges.length} ${text}`);
	assertKnowsOnce(request, factsOn(pi.branch));
}

const ACTIONS = {
	prompt: [6, fc.constantFrom(100, 3000, 9000, 30_000), (pi, length) => takeTurn(pi, filler(length))],
	work: [
		6,
		fc.tuple(fc.integer({ min: 1, max: 9 }), fc.constantFrom(200, 6000, 12_000)),
		(pi, [steps, size]) => takeTurn(pi, `[step 0 of ${steps} size ${size}]`),
	],
	compact: [
		5,
		fc.constantFrom(undefined, "keep it short"),
		(pi, instructions) =>
			pi.compact(instructions).catch((error) => assert.match(error.message, /Nothing to compact|Already compacted/)),
	],
	// Transcript requests are spared, because Pi alone fails too when its own summariser does.
	fault: [
		3,
		fc.tuple(fc.constantFrom("native", "summary"), fault),
		(pi, [kind, how]) => pi.emulator.fail(kind, how, 1),
	],
	slowDown: [
		1,
		fc.constant(),
		(pi) => ["native", "summary"].map((kind) => pi.emulator.fail(kind, { hold: sleep(150) }, 1)),
	],
	abort: [
		1,
		fc.constant(),
		async (pi) => {
			const { promise: hold, resolve: release } = Promise.withResolvers();
			for (const kind of ["native", "summary"]) pi.emulator.fail(kind, { hold }, 1);
			const compacting = pi
				.compact()
				.catch((error) => assert.match(error.message, /cancelled|abort|Nothing to compact|Already compacted/));
			await sleep(20);
			pi.session.abortCompaction();
			await compacting.finally(release);
		},
	],
	rotateKeys: [
		1,
		fc.constant(),
		(pi) => {
			pi.emulator.vault.rotate();
			pi.hasRotated = true;
		},
	],
	switch: [3, route, (pi, name) => pi.use(name)],
	fork: [
		1,
		fc.nat(),
		(pi, index) =>
			restingPoint(pi.branch, index) && pi.runtime.fork(restingPoint(pi.branch, index), { position: "at" }),
	],
	tree: [
		1,
		fc.nat(),
		(pi, index) => pi.session.navigateTree(restingPoint(pi.session.sessionManager.getEntries(), index)),
	],
	effort: [1, fc.constantFrom("low", "high"), (pi, level) => pi.session.setThinkingLevel(level)],
	tools: [1, fc.subarray(["read", "bash"]), (pi, names) => pi.session.setActiveToolsByName(["work", ...names])],
	restart: [2, fc.constant(), (pi) => pi.restart()],
	retire: [1, fc.constant(), (pi) => pi.command("retire")],
	settings: [
		1,
		settings,
		(pi, values) => {
			pi.home.write("pi-provider-compaction.json", { maxRetries: 0, ...values });
			return pi.session.reload();
		},
	],
};
const action = fc.oneof(
	...Object.entries(ACTIONS).map(([name, [weight, argument]]) => ({
		weight,
		arbitrary: fc.tuple(fc.constant(name), argument),
	})),
);

function checkEntries(pi, issuers) {
	const { branch } = pi;
	for (const entry of pi.compactions) {
		const covered = branch.slice(
			0,
			branch.findIndex(({ id }) => id === entry.firstKeptEntryId),
		);
		assert.deepEqual(factsIn([{ text: entry.summary }]).sort(), factsOn(covered).sort(), "the summary is real");
		const { state, identity } = entry.details?.checkpoint ?? {};
		const sealed = state && (state.block?.signature ?? state.items.at(-1).encrypted_content);
		if (sealed) issuers.set(sealed.slice(0, 40), identity.provider);
	}
	assert.doesNotMatch(pi.file + pi.notices, /s3cret/);
	assert.deepEqual(pi.errors, []);
}

function checkRequests(pi, issuers) {
	for (const { backend, body, hasCheckpoint, error = "" } of pi.emulator.exchanges) {
		const isRefusal = /could not be verified|Could not decode|signature_invalid/.test(error);
		assert.ok(isRefusal ? pi.hasRotated : EXPECTED_ERRORS.some((expected) => expected.test(error)), error);
		if (!hasCheckpoint) continue;
		const sent = JSON.stringify(body);
		const { provider } = Object.values(ROUTES).find(({ path }) => path.split("/")[1] === backend);
		assert.deepEqual(
			[...issuers].filter(([sealed]) => sent.includes(sealed)).map(([, issuer]) => issuer),
			[provider],
		);
	}
}

test("no sequence of turns, compactions, faults and moves loses a message or stops the conversation", async (t) => {
	const seen = { sequences: 0, checkpoints: 0, prepared: 0, unused: 0, retired: 0 };
	const property = fc.asyncProperty(
		route,
		fc.array(action, { minLength: 4, maxLength: 24, size: "max" }),
		async (first, actions) => {
			let results = 0;
			// The fact comes first, since Pi's summariser reads only the start of a result.
			const tool = workTool(undefined, (progress, text) => `${progress} RESULT-${++results} ${text}`);
			const limits = { window: 30_000, pi: { compaction: { reserveTokens: 8000 } } };
			const pi = await Pi.start({ route: first, tool, ...limits, settings: { maxRetries: 0 } });
			const issuers = new Map();
			try {
				for (const [name, argument] of [["prompt", 3000], ...actions, ["prompt", 100]]) {
					await ACTIONS[name][2](pi, argument);
					checkEntries(pi, issuers);
				}
				checkRequests(pi, issuers);
				seen.sequences++;
				seen.checkpoints += issuers.size;
				seen.prepared += Number(pi.statuses.includes("preparing compaction"));
				seen.unused += Number(pi.file.includes("compaction_unused"));
				seen.retired += Number(pi.file.includes("compaction:retired"));
			} finally {
				await pi.stop();
			}
		},
	);
	await fc.assert(property, {
		seed: Number(MODEL_TEST_SEED),
		numRuns: Number(MODEL_TEST_RUNS),
		plugins: [fc.interruptAfterTimeLimit(MODEL_TEST_MINUTES * 60_000)],
	});
	t.diagnostic(JSON.stringify(seen));
	assert.ok(Object.values(seen).every(Boolean), "the sequences reached every state");
});
