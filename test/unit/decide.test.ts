import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { getModel } from "@earendil-works/pi-ai/compat";
import { decide, nextCompactionAt } from "../../src/core/policy/decide.ts";
import { whyDue } from "../../src/core/policy/due.ts";
import { headStart } from "../../src/core/policy/forecast.ts";
import { readSituation } from "../../src/core/policy/situation.ts";
import { remoteV2 } from "../../src/protocols/remote-v2.ts";
import { DEFAULT_SETTINGS } from "../../src/settings/settings.ts";
import { declined } from "../../src/storage/result.ts";
import { priced } from "../../src/usage.ts";

const model = { ...getModel("openai", "gpt-6.2-sol"), contextWindow: 272_000 };
const LIMITS = { autoCompacts: true, threshold: 256_000, compactAt: undefined, keepRecentTokens: 20_000 };
const IDENTITY = { provider: "openai", api: model.api, digests: { organization: "a" } };

/** A chat of `count` exchanges, whose entries are `prompt-N` and `reply-N`. The provider counts `density` times Pi's estimate. */
function snapshotOf(count, { growth = 1000, burstAt, intervalMs = 20_000, density = 1, limits, ...changes } = {}) {
	const entries = [];
	const add = (id, message) => entries.push({ type: "message", id, parentId: entries.at(-1)?.id ?? null, message });
	for (let n = 1; n <= count; n++) {
		// A burst is a tool result that adds 30 exchanges' worth more, and Pi never cuts just before one.
		if (n === burstAt) {
			entries.at(-1).message.content = [{ type: "toolCall", id: "call", name: "read", arguments: {} }];
			add("burst", {
				role: "toolResult",
				toolCallId: "call",
				content: [{ type: "text", text: "x".repeat(growth * 124) }],
			});
		} else add(`prompt-${n}`, { role: "user", content: "x".repeat(growth * 4 - 4), timestamp: n * intervalMs });
		const usage = priced(model, { cacheRead: (n + (n >= burstAt ? 30 : 0)) * growth * density });
		add(`reply-${n}`, { ...fauxAssistantMessage("Done", { timestamp: n * intervalMs }), usage });
	}
	const turns = entries
		.filter(({ message }) => message.role === "assistant")
		.map(({ message, parentId }) => ({ model, reply: message, branch: { entries: [{ id: parentId }] }, payload: {} }));
	return {
		...readSituation({ entries, compaction: undefined }, model, { ...LIMITS, ...limits }),
		now: count * intervalMs,
		lastRequestAt: count * intervalMs,
		canCompactEarly: true,
		route: { provider: "openai", api: model.api, modelId: model.id },
		settings: DEFAULT_SETTINGS,
		native: { type: "adapter", adapter: remoteV2 },
		identity: IDENTITY,
		compactionModel: declined("none", "never"),
		turns,
		hiddenIds: new Set(),
		hasSeenTurn: true,
		seesFinalForm: true,
		holdsHiddenText: () => false,
		...changes,
	};
}

const coverageAt = (n) => ({ model: "openai/gpt-6.2-sol", leafId: `reply-${n}`, firstKeptEntryId: `reply-${n}` });
const resultAt = (n) => ({
	coverage: coverageAt(n),
	native: { type: "checkpoint", checkpoint: { identity: IDENTITY } },
});
const jobAt = (n, more) => ({ coverage: coverageAt(n), payload: {}, isAwaited: false, hasCheckpoint: true, ...more });
const ready = (n) => ({ type: "ready", job: jobAt(n), result: resultAt(n) });
const running = (n) => ({ type: "running", job: jobAt(n) });
const failed = (n, more, isFinal = false) => ({ type: "failed", job: jobAt(n, more), reason: "broken", isFinal });
const saved = (n) => ({ id: "note", result: resultAt(n) });
const asked = (n, more) => ({
	type: "asked",
	reason: "threshold",
	branchEntries: [{ id: `reply-${n}` }],
	preparation: { firstKeptEntryId: `prompt-${n - 19}` },
	...more,
});
const summaryAt = (n, more) => {
	const coverage = { ...coverageAt(n), ...more };
	return {
		type: "ready",
		job: jobAt(n, { coverage, hasCheckpoint: false }),
		result: { coverage, native: declined("none") },
	};
};
const CLAUDE_BLOCK = { native: { type: "adapter", adapter: { ...remoteV2, summary: { kind: "own" } } } };
const [EMPTY, REPLY, IDLE, MOVED] = ["empty", "reply", "idle", "review"].map((type) => ({ type }));
const RIVAL = { type: "extension", reason: "it compacts" };
const HOUR = 3_600_000;
const idleAbove150k = (more) => ({ limits: { compactWhenIdle: 150_000 }, ...more });
const AT_200K = { limits: { compactAt: 200_000 } };
const HIDDEN = { hiddenIds: new Set(["prompt-1"]) };

/** A decision in a few words. */
function describeDecision({ type, reason, plan, result }) {
	if (result) return `apply at ${result.coverage.firstKeptEntryId}: ${result.native.type}`;
	if (!plan) return reason ? `${type}: ${reason}` : type;
	const forms = `${plan.native.type === "wanted" ? "checkpoint and " : ""}${plan.appender ? "cached summary" : "transcript"}`;
	return `start at ${plan.firstKeptEntryId}: ${forms}`;
}

// biome-ignore format: one row a line
const TABLE = [
	["far from the threshold", 100, {}, EMPTY, REPLY, /^wait: the limit is far off/],
	["within the head start", 234, {}, EMPTY, REPLY, /^start at reply-234: checkpoint and cached summary/],
	["nearer than the tail", 251, {}, EMPTY, REPLY, /^start at reply-236/],
	["just after a burst, which Pi would not keep either", 216, { burstAt: 216 }, EMPTY, REPLY, /^start at reply-216/],
	["on a route with no checkpoint", 234, { native: declined("none", "never") }, EMPTY, REPLY, /^start at reply-234: cached summary/],
	["with a cold cache", 234, { now: 9 * HOUR }, EMPTY, REPLY, /checkpoint and transcript/],
	["after a last answer", 234, {}, EMPTY, { ...REPLY, mayBeLast: true }, /^wait/],
	["with automatic compaction off", 234, { limits: { autoCompacts: false } }, EMPTY, REPLY, /^wait: Pi's automatic/],
	["on a server with one slot", 234, { whyNotBesideTurns: "one slot" }, EMPTY, REPLY, /^wait: one slot/],
	["beside another compactor", 257, { leftToOthers: RIVAL }, EMPTY, asked(257), /^leave/],
	["asked with nothing prepared", 257, {}, EMPTY, asked(257), /^start at reply-237: checkpoint and cached/],
	["asked straight after a restart", 257, { turns: [] }, EMPTY, asked(257), /^start at reply-237: checkpoint and transcript/],
	["the same, with hidden text", 257, { turns: [], hasSeenTurn: false, ...HIDDEN }, EMPTY, asked(257), /^start at prompt-238: transcript/],
	["asked where the final form is unseen", 257, { turns: [], seesFinalForm: false }, EMPTY, asked(257), /: transcript/],
	["asked while it runs", 257, {}, running(234), asked(257), /^wait/],
	["asked when it is ready", 257, {}, ready(234), asked(257), /^apply/],
	["ready, and not asked", 240, {}, ready(234), REPLY, /^wait/],
	["asked too soon", 236, {}, ready(234), asked(236), /^drop: it would keep too little/],
	["asked too late", 257, {}, ready(150), asked(257), /^drop: the conversation outgrew it/],
	["asked with instructions", 257, {}, ready(234), asked(257, { customInstructions: "brief" }), /^drop: the user gave/],
	["on another account", 257, { identity: { ...IDENTITY, digests: {} } }, ready(234), asked(257), /^drop: the account/],
	["with text hidden since", 240, { holdsHiddenText: () => true }, ready(234), REPLY, /^drop: part of it/],
	["with images blocked since", 240, { blocksImages: true }, running(234), REPLY, /^drop: images/],
	["on a branch without what it covers", 100, {}, ready(234), MOVED, /^drop: the history changed/],
	["asked about another branch", 100, {}, EMPTY, asked(257), /^cancel/],
	["after a failure in the background", 240, {}, failed(234), REPLY, /^wait/],
	["once an outage may have passed", 240, { now: 2 * HOUR }, { ...failed(234), retryAt: 60_000 }, REPLY, /^drop: its summary failed/],
	["well past compactAt after a failure", 150, { limits: { compactAt: 100_000 } }, failed(80), REPLY, /^drop/],
	["asked after that", 257, {}, failed(234), asked(257), /^drop: its summary failed/],
	["asked after a spent quota", 257, {}, failed(234, {}, true), asked(257), /^give-up: broken/],
	["after a failure while Pi waits", 257, {}, failed(237, { isAwaited: true }), asked(257), /^give-up: broken/],
	["with a result on the branch", 240, { saved: saved(234) }, EMPTY, MOVED, /^adopt/],
	["the same, before other hooks have shown themselves", 240, { saved: saved(234), editorsDigest: "new", hasSeenTurn: false }, EMPTY, MOVED, /^wait/],
	["the same, with part of it hidden", 240, { saved: saved(234), ...HIDDEN }, EMPTY, MOVED, /^wait/],
	["a tail before compactAt", 180, AT_200K, EMPTY, REPLY, /^start at reply-180/],
	["the same, on a short run", 180, { ...AT_200K, addedByRun: 19_000 }, EMPTY, REPLY, /^wait: this run/],
	["the same, on a long run", 180, { ...AT_200K, addedByRun: 20_000 }, EMPTY, REPLY, /^start/],
	["a result from beside the same hooks", 240, { saved: { id: "note", result: summaryAt(234, { editors: "old" }).result }, editorsDigest: "old", hasSeenTurn: false }, EMPTY, MOVED, /^adopt/],
	["with other standing instructions", 240, { instructionsDigest: "new" }, ready(234), REPLY, /^drop: the "instructions"/],
	["a summary alone, when asked", 257, { native: declined("none") }, EMPTY, asked(257), /^start at reply-257: cached summary/],
	["the same, where the latest request leaves no room for it", 270, { native: declined("none") }, EMPTY, asked(270), /^start at reply-266: cached summary/],
	["its cut is Pi's", 240, {}, summaryAt(234), asked(240), /^apply at prompt-221/],
	["but not past what it saw", 260, {}, summaryAt(234), asked(260), /^apply at reply-234/],
	["on overflow, with a longer tail than Pi's", 257, {}, ready(234), asked(257, { reason: "overflow" }), /^drop: the conversation outgrew/],
	["asked early, with nothing usable", 246, {}, EMPTY, asked(246, { isEarly: true }), /^cancel/],
	["the same, past Pi's own threshold", 257, {}, EMPTY, asked(257, { isEarly: true }), /^start/],
	["where a summary has missed the cache", 234, { missesCache: true }, EMPTY, REPLY, /checkpoint and transcript/],
	["where the last checkpoint was too large", 234, { lastCheckpoint: { tokens: 1, tooLargeAt: 240_000 } }, EMPTY, REPLY, /: cached summary/],
	["the same, at a much smaller size", 234, { lastCheckpoint: { tokens: 1, tooLargeAt: 60_000 } }, EMPTY, REPLY, /checkpoint and/],
	["over a break", 160, idleAbove150k(), EMPTY, IDLE, /^start at reply-160: cached summary/],
	["the same, where the checkpoint would hold the summary", 160, idleAbove150k(CLAUDE_BLOCK), EMPTY, IDLE, /^start at reply-160: (?!checkpoint)/],
	["after a break, with a checkpoint that lacks its tail", 230, idleAbove150k({ now: 9 * HOUR }), ready(226), asked(230, { isEarly: true }), /^apply at prompt-211: declined/],
	["the same, with one that has it", 242, idleAbove150k({ now: 9 * HOUR }), ready(226), asked(242, { isEarly: true }), /^apply at reply-226: checkpoint/],
	["a break below that size", 140, idleAbove150k(), EMPTY, IDLE, /^wait/],
	["the same, after the computer has slept", 160, idleAbove150k({ now: 9 * HOUR }), EMPTY, IDLE, /^wait: the cache has/],
	["where the last checkpoint cost little beside the turns", 234, { lastCheckpoint: { tokens: 14_000 } }, EMPTY, REPLY, /checkpoint and/],
	["where few turns filled the window", 6, { growth: 38_000, lastCheckpoint: { tokens: 14_000 } }, EMPTY, REPLY, /: cached summary/],
	["a little work after a break", 180, idleAbove150k(), summaryAt(160, { idleAt: 0 }), REPLY, /^wait/],
	["much work after a break", 195, idleAbove150k(), summaryAt(160, { idleAt: 0 }), REPLY, /^drop: work went on/],
	["near the threshold after a break", 230, idleAbove150k(), summaryAt(220, { idleAt: 0 }), REPLY, /^drop: work went on/],
];

describe("decide", () => {
	for (const [name, exchanges, changes, slot, trigger, expected] of TABLE) {
		test(name, () => assert.match(describeDecision(decide(snapshotOf(exchanges, changes), slot, trigger)), expected));
	}
});

// biome-ignore format: one row a line
const DUE = [
	["ready, with less than a tail behind it", 245, {}, ready(226), undefined],
	["ready, with a tail behind it", 246, {}, ready(226), "threshold"],
	["with as much behind it as Pi would keep after a burst", 205, { burstAt: 198 }, ready(198), undefined],
	["the same, and nearly a tail", 215, { burstAt: 197 }, ready(197), "threshold"],
	["still running", 246, {}, running(226), undefined],
	["far from the threshold", 120, {}, ready(100), undefined],
	["no longer usable", 246, { blocksImages: true }, ready(226), undefined],
	["with prepareAhead off", 246, { settings: { ...DEFAULT_SETTINGS, prepareAhead: false } }, ready(226), undefined],
	["with automatic compaction off", 246, { limits: { autoCompacts: false } }, ready(226), undefined],
	["just after a cancel", 246, { lastAttemptId: "reply-227" }, ready(226), undefined],
	["a tail after a cancel", 247, { lastAttemptId: "reply-227" }, ready(226), "threshold"],
	["ready below compactAt", 199, AT_200K, ready(170), undefined],
	["ready at compactAt", 200, AT_200K, ready(180), "compactAt"],
	["the same, with too short a tail", 200, AT_200K, ready(195), undefined],
	["the same, for a summary alone", 200, AT_200K, summaryAt(195), "compactAt"],
	["still running at compactAt", 200, AT_200K, running(180), undefined],
	["at compactAt beside another compactor", 200, { ...AT_200K, leftToOthers: RIVAL }, EMPTY, "compactAt"],
	["the same, switched off", 200, { ...AT_200K, leftToOthers: { type: "off" } }, EMPTY, undefined],
	["at the start of a print run", 200, { ...AT_200K, addedByRun: 0, isBetweenRuns: true }, EMPTY, "compactAt"],
	["later in a print run", 200, { ...AT_200K, addedByRun: 10 }, EMPTY, undefined],
	["after a break", 160, idleAbove150k({ now: 2 * HOUR }), summaryAt(160, { idleAt: 1.4 * HOUR }), "compactWhenIdle"],
	["the same, before a checkpoint has its tail", 230, idleAbove150k({ now: 9 * HOUR }), ready(226), "compactWhenIdle"],
	["while our own request keeps the cache", 160, idleAbove150k({ now: 2 * HOUR }), summaryAt(160, { idleAt: 1.6 * HOUR }), undefined],
	["made over a break, for its tail", 252, idleAbove150k(), summaryAt(230, { idleAt: 0 }), undefined],
];

describe("a compaction is due", () => {
	for (const [name, exchanges, changes, slot, expected] of DUE) {
		test(`${name}: ${expected ?? "no"}`, () => assert.equal(whyDue(snapshotOf(exchanges, changes), slot), expected));
	}

	test("at about the size that is announced", () => {
		const at = Math.round(nextCompactionAt(snapshotOf(100)) / 1000);
		const start = 256 - Math.round(headStart(snapshotOf(100)) / 1000);
		assert.deepEqual(
			[at - 1, at].map((size) => whyDue(snapshotOf(size), ready(start))),
			[undefined, "threshold"],
		);
		assert.equal(nextCompactionAt(snapshotOf(100, { whyNotBesideTurns: "busy" })), 256_000);
	});
});

describe("the head start", () => {
	test("leaves room for a burst even where nothing has grown yet", () => {
		assert.ok(headStart(snapshotOf(1)) >= 20_000);
	});

	test("covers what a fast conversation adds while a compaction runs", () => {
		const fast = snapshotOf(50, { growth: 4000, intervalMs: 5000 });
		assert.ok(headStart(fast) >= 4000 * (60_000 / 5000));
		assert.ok(headStart(fast) > headStart(snapshotOf(50)));
	});

	test("counts dense text as the provider does", () => {
		const pace = { growth: 1000, intervalMs: 5000 };
		assert.ok(headStart(snapshotOf(50, { ...pace, density: 4 })) > headStart(snapshotOf(50, pace)));
	});

	test("is at most a quarter of the threshold", () => {
		assert.equal(headStart(snapshotOf(10, { growth: 20_000, intervalMs: 1000 })), 64_000);
	});
});
