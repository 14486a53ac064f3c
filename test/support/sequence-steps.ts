import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { ORDERS, REDACTORS } from "./other-extensions.ts";
import { chinese, filler, workTool } from "./work-tool.ts";

/** Pi's summariser reads only this much of a tool result. */
const READ_BY_SUMMARISER = 2000;

/** What a sequence has done so far. It is the same for the play on Pi alone and the play with the extension. */
export class Story {
	hasRedactor = false;
	hasHadRedactor = false;
	hasRotatedKeys = false;
	isDense = false;
	settings = {};
	/** Whether the last turn that carried each secret had it redacted. */
	isRedacted = new Map();
	#messages = 0;

	/** A text that opens with a fact of its own. Every third one closes with a secret, and a tag that outlives it. */
	write(kind, length) {
		const number = String(++this.#messages).padStart(4, "0");
		const hasSecret = this.#messages % 3 === 0 && (kind === "NOTE" || length > 4 * READ_BY_SUMMARISER);
		const body = this.isDense ? chinese(length / 4) : filler(length);
		return `${kind}-${number} ${body}${hasSecret ? ` HIDDEN_${kind}${number} closes ${number}` : ""}`;
	}

	get tool() {
		return workTool(undefined, (progress, text) => `${progress} ${this.write("RESULT", text.length)}`);
	}
}

export const route = fc.constantFrom(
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
		compactAt: fc.constantFrom(18_000, "50%"),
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

const NOTHING_TO_DO = /Nothing to compact|Already compacted/;

async function compact(pi, instructions) {
	await pi.compact(instructions).catch((error) => pi.options.alone || assert.match(error.message, NOTHING_TO_DO));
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
}

const step = (weight, argument, act) => ({ weight, argument: argument ?? fc.constant(), act });

/** Each acts on a Pi, and returns the model's reply if it took a turn. */
export const STEPS = {
	prompt: step(7, fc.constantFrom(100, 100, 3000, 9000, 30_000), (pi, length, story) =>
		pi.tryPrompt(story.write("NOTE", length)),
	),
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
		return pi.restart();
	}),
	// Transcript requests are spared, because Pi alone fails too when its own summariser does.
	fault: step(3, fc.tuple(fc.constantFrom("native", "summary"), fault), (pi, [kind, how]) => {
		pi.emulator.fail(kind, how, 1);
	}),
	slowDown: step(1, null, (pi) => {
		for (const kind of ["native", "summary"]) pi.emulator.fail(kind, { hold: sleep(150) }, 1);
	}),
	limitConcurrency: step(1, fc.constantFrom(1, 2), (pi, limit) => {
		pi.emulator.concurrency = limit;
	}),
	abort: step(1, null, abortCompaction),
	rotateKeys: step(1, null, (pi, _none, story) => {
		pi.emulator.vault.rotate();
		story.hasRotatedKeys = true;
	}),
	redactor: step(
		2,
		fc.tuple(fc.constantFrom(...ORDERS), fc.constantFrom("payload", "payload", "context", undefined)),
		async (pi, [order, hook], story) => {
			await pi.restart({ before: [], after: [], [order]: hook ? [REDACTORS[hook]] : [] });
			story.hasRedactor = Boolean(hook);
			story.hasHadRedactor ||= story.hasRedactor;
		},
	),
	toggleDenseText: step(1, null, (_pi, _none, story) => {
		story.isDense = !story.isDense;
	}),
	privateShell: step(1, null, async (pi) => {
		await pi.session.executeBash("echo HIDDEN_SHELL", undefined, { excludeFromContext: true });
	}),
	switch: step(3, route, (pi, name) => pi.use(name)),
	fork: step(1, point, async (pi, at, story) => {
		await pi.runtime.fork(restingPoint(pi.branch, at), { position: "at" });
		// The new session holds only what was known up to that point.
		story.isRedacted.clear();
	}),
	tree: step(1, point, async (pi, at) => {
		await pi.session.navigateTree(restingPoint(pi.session.sessionManager.getEntries(), at));
	}),
	effort: step(1, fc.constantFrom("low", "high"), (pi, level) => pi.session.setThinkingLevel(level)),
	tools: step(1, fc.subarray(["read", "bash"]), (pi, names) => pi.session.setActiveToolsByName(["work", ...names])),
	retire: step(1, null, async (pi) => {
		if (!pi.options.alone) await pi.command("retire");
	}),
	settings: step(2, settings, (pi, values, story) => {
		story.settings = values;
		pi.home.write("pi-provider-compaction.json", { maxRetries: 0, ...values });
		return pi.session.reload();
	}),
};

export const anyStep = fc.oneof(
	...Object.entries(STEPS).map(([name, { weight, argument }]) => ({
		weight,
		arbitrary: fc.tuple(fc.constant(name), argument),
	})),
);
