import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import installed from "../../src/index.ts";
import atVendors from "./extension.ts";
import { assistant } from "./history.ts";
import { ORDERS } from "./other-extensions.ts";
import { REDACTOR_KINDS } from "./sequence-story.ts";
import { until } from "./until.ts";

const route = fc.constantFrom(
	...["openai", "codex", "azure", "gateway", "secondGateway", "xai", "anthropic", "other", "completions"],
);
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
		protocol: fc.constantFrom("auto", "none", "summary", "remote-v2", "context-management"),
		prepareAhead: fc.boolean(),
		compactAt: fc.constantFrom(23_000, "70%"),
		compactionModel: fc.constant("gpt-6-luna"),
		replacementTokenBudget: fc.constantFrom(0, 700),
	},
	{ requiredKeys: [] },
);

/** The end of a finished turn, or the compaction that follows it. Both plays have the same finished turns. */
function restingPoint(entries, [index, pastCompaction]) {
	const ends = entries.filter((entry) => entry.message?.stopReason === "stop");
	const end = ends[index % ends.length];
	const later = entries.slice(entries.indexOf(end) + 1);
	const next = later.find(({ type }) => type === "message" || type === "compaction");
	return (pastCompaction && next?.type === "compaction" ? next : end).id;
}
const point = fc.tuple(fc.nat(), fc.boolean());

const redactor = fc.record({
	order: fc.constantFrom(...ORDERS),
	kind: fc.constantFrom(...Object.keys(REDACTOR_KINDS)),
});

/** The messages of one of the branch's turns, counted from the newest. The prompt comes first. */
function turnOf(pi, age) {
	const messages = pi.branch.filter(({ message }) => ["user", "assistant", "toolResult"].includes(message?.role));
	const starts = messages.flatMap(({ message }, index) => (message.role === "user" ? [index] : []));
	const index = starts.length - 1 - (age % starts.length);
	return messages.slice(starts[index], starts[index + 1]);
}
const age = fc.nat(5);

/** Whether there is anything to compact can differ between the plays, but the user has chosen this branch in both. */
function stayHere({ session: { sessionManager } }) {
	if (sessionManager.getLeafEntry() !== sessionManager.getEntries().at(-1)) sessionManager.appendCustomEntry("here");
}

const NOTHING_TO_DO = /Nothing to compact|Already compacted/;

async function compact(pi, instructions) {
	await pi.compact(instructions).catch((error) => pi.options.alone || assert.match(error.message, NOTHING_TO_DO));
	stayHere(pi);
}

async function abortCompaction(pi) {
	const { promise: hold, resolve: release } = Promise.withResolvers();
	for (const kind of ["native", "summary", "transcript"]) pi.emulator.fail(kind, { hold }, 1);
	const compacting = pi.compact().catch((error) => {
		if (!NOTHING_TO_DO.test(error.message)) assert.match(error.message, /cancelled|abort/i);
	});
	await sleep(20);
	pi.session.abortCompaction();
	await compacting.finally(release);
	stayHere(pi);
}

const lookAt = (pi, at) => pi.session.navigateTree(restingPoint(pi.session.sessionManager.getEntries(), at));

/** As a second Pi does: it opens the file, takes a turn, and leaves the first Pi to find out. */
function workElsewhere(pi, story) {
	const other = SessionManager.open(pi.session.sessionFile);
	const { api, provider, id: model } = pi.session.model;
	other.appendMessage({ role: "user", content: story.write("NOTE", 100), timestamp: Date.now() });
	assistant(other, "Done.", { api, provider, model, timestamp: Date.now() });
}

/** Pi raises this event shortly before the cache expires. No timer of its own fires on the test's clock. */
async function takeBreak(pi, minutes, _story, clock) {
	await pi.session.extensionRunner.emitCacheWarmingDecision({ type: "cache_warming_decision", action: "stop" });
	await until(() => !isPreparing(pi));
	clock.pass(minutes);
}

export const isPreparing = (pi) => pi.statuses.at(-1) === "preparing compaction";

const prompt = (pi, length, story) => pi.tryPrompt(story.write("NOTE", length));

const step = (weight, argument, act) => ({ weight, argument: argument ?? fc.constant(), act });

/** Each acts on a Pi, and returns the model's reply if it took a turn. */
export const STEPS = {
	prompt: step(7, fc.constantFrom(100, 100, 3000, 9000, 30_000), prompt),
	paste: step(2, fc.constantFrom(0.4, 0.5), (pi, share, story) => prompt(pi, 4 * share * pi.options.window, story)),
	work: step(
		7,
		fc.tuple(fc.integer({ min: 1, max: 9 }), fc.constantFrom(200, 6000, 12_000)),
		(pi, [steps, size], story) => pi.tryPrompt(`${story.write("NOTE", 0)} [step 0 of ${steps} size ${size}]`),
	),
	compact: step(4, fc.constantFrom(undefined, "keep it short"), compact),
	restart: step(2, null, (pi) => pi.restart()),
	restartAndCompact: step(2, null, (pi) => pi.restart().then(() => compact(pi))),
	dispose: step(1, null, (pi) => {
		pi.dispose();
		// The status line goes with the session.
		pi.statuses.push(undefined);
		return pi.restart();
	}),
	// Transcript requests are spared, because Pi alone fails too when its own summariser does.
	fault: step(3, fc.tuple(fc.constantFrom("native", "summary"), fault), (pi, [kind, how]) => {
		pi.emulator.fail(kind, how, 1);
	}),
	slowDown: step(
		1,
		fc.tuple(fc.subarray(["native", "summary"], { minLength: 1 }), fc.constantFrom(150, 600)),
		(pi, [kinds, ms]) => {
			for (const kind of kinds) pi.emulator.fail(kind, { hold: sleep(ms, null, { ref: false }) }, 1);
		},
	),
	limitConcurrency: step(1, fc.constantFrom(1, 2), (pi, limit) => {
		pi.emulator.concurrency = limit;
	}),
	abort: step(1, null, abortCompaction),
	rotateKeys: step(1, null, (pi, _none, story) => {
		pi.emulator.vault.rotate();
		story.hasRotatedKeys = true;
	}),
	redactor: step(2, fc.option(redactor, { freq: 4 }), (pi, chosen, story) => {
		story.redactor = chosen;
		return pi.restart(story.neighbours);
	}),
	prune: step(2, age, async (pi, turn, story) => {
		const isInstalled = story.hasPruner;
		story.prune(turnOf(pi, turn));
		if (!isInstalled) await pi.restart(story.neighbours);
	}),
	withdraw: step(2, fc.tuple(age, fc.constantFrom(null, { content: "Never mind." })), (pi, [turn, replacement]) => {
		pi.session.sessionManager.appendContextEdit(turnOf(pi, turn)[0].id, replacement);
	}),
	// As installed, the extension knows only the vendors' real domains.
	droppingGateway: step(2, fc.constantFrom(true, true, false), async (pi, isBehind) => {
		await pi.restart({ extension: isBehind ? installed : atVendors });
		pi.emulator.dropsCheckpoints = isBehind;
	}),
	takeBreak: step(3, fc.constantFrom(1, 90, 90), takeBreak),
	toggleDenseText: step(1, null, (_pi, _none, story) => {
		story.isDense = !story.isDense;
		story.hasBeenDense = true;
	}),
	privateShell: step(1, null, async (pi) => {
		await pi.session.executeBash("echo HIDDEN_SHELL", undefined, { excludeFromContext: true });
	}),
	switch: step(3, route, (pi, name) => pi.use(name)),
	fork: step(1, point, async (pi, at) => {
		await pi.runtime.fork(restingPoint(pi.branch, at), { position: "at" });
	}),
	tree: step(1, point, async (pi, at) => {
		await lookAt(pi, at);
	}),
	treeAndQuit: step(2, point, (pi, at) => lookAt(pi, at).then(() => pi.restart())),
	secondProcess: step(2, fc.constantFrom(0, 50), async (pi, staysOpenMs, story) => {
		workElsewhere(pi, story);
		await sleep(staysOpenMs);
		await pi.restart();
	}),
	// This one only ends the opening in which Pi works alone.
	install: step(0, null, (pi, _none, story) => pi.restart({ alone: story.isOnPiAlone })),
	effort: step(1, fc.constantFrom("low", "high"), (pi, level) => pi.session.setThinkingLevel(level)),
	tools: step(1, fc.subarray(["read", "bash"]), (pi, names) => pi.session.setActiveToolsByName(["work", ...names])),
	retire: step(1, null, async (pi) => {
		if (!pi.options.alone) await pi.command("retire");
	}),
	settings: step(2, settings, (pi, values, story) => {
		story.settings = values;
		pi.home.write("pi-provider-compaction.json", { ...story.baseSettings, ...values });
		return pi.session.reload();
	}),
};

const named = (name) => fc.tuple(fc.constant(name), STEPS[name].argument);
const anyStep = fc.oneof(...Object.entries(STEPS).map(([name, { weight }]) => ({ weight, arbitrary: named(name) })));

/** From a little to most of a window, in steps small enough for background work to start. */
const longWork = fc.tuple(fc.constant("work"), fc.tuple(fc.integer({ min: 4, max: 11 }), fc.constant(9000)));

/** Steps that matter only in a row, which chance alone seldom brings about. */
const anyScene = fc.oneof(
	...[
		[fc.constant(["work", [10, 9000]]), "takeBreak", anyStep, "prompt"],
		[longWork, "takeBreak", "prompt"],
		["slowDown", longWork, "treeAndQuit"],
		["slowDown", longWork, "secondProcess"],
		[longWork, "paste"],
		["prompt", "prune", longWork, "compact"],
		[longWork, "compact", "withdraw", "prompt"],
		[longWork, "compact", anyStep, "prompt"],
		[longWork, anyStep, longWork],
	].map((steps) => fc.tuple(...steps.map((one) => (typeof one === "string" ? named(one) : one)))),
);

/** The two sizes count only from 22,000 tokens up to Pi's threshold, so they get a larger window. */
const limits = fc.constantFrom(
	{ window: 30_000, keepRecentTokens: 1000 },
	{ window: 30_000, keepRecentTokens: 5000 },
	{ window: 44_000, keepRecentTokens: 5000 },
	{ window: 44_000, keepRecentTokens: 1000, settings: { compactAt: "23k" } },
	{ window: 44_000, keepRecentTokens: 1000, settings: { compactWhenIdle: "22k" } },
	{ window: 60_000, keepRecentTokens: 1000, settings: { compactWhenIdle: "22k" } },
);

export const anySetup = fc.record({
	first: route,
	limits,
	/** It was at work, and Pi had compacted, before the extension was installed. */
	olderRedactor: fc.oneof({ arbitrary: fc.constant(null), weight: 3 }, { arbitrary: redactor, weight: 1 }),
});

export const anySteps = fc
	.array(fc.oneof({ arbitrary: fc.tuple(anyStep), weight: 4 }, { arbitrary: anyScene, weight: 1 }), {
		minLength: 3,
		maxLength: 18,
		size: "max",
	})
	.map((rows) => rows.flat());

/** The steps with an opening, and a last turn that shows what they left behind. */
export function inFull({ olderRedactor }, steps) {
	const prompts = [100, 100, 100, 21_000].map((length) => ["prompt", length]);
	const opening = olderRedactor
		? [["redactor", olderRedactor], ...prompts, ["prompt", 100], ["compact"], ["install"]]
		: [];
	return [["prompt", 3000], ...opening, ...steps, ["prompt", 100]];
}
