import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { getModel } from "@earendil-works/pi-ai/compat";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { readSituation } from "../../src/core/policy/situation.ts";
import { remoteV2 } from "../../src/protocols/remote-v2.ts";
import { compactAtTokens } from "../../src/settings/compact-at.ts";
import { DEFAULT_SETTINGS } from "../../src/settings/settings.ts";
import { declined } from "../../src/storage/result.ts";
import { layOut } from "../../src/ui/layout.ts";
import { describeStatus } from "../../src/ui/status.ts";
import { rowOf } from "../support/reports.ts";

const GPT = { ...getModel("openai", "gpt-6.2-sol"), contextWindow: 272_000 };
const CLAUDE = { ...getModel("anthropic", "claude-opus-5-5"), contextWindow: 272_000 };
const GLM = { ...getModel("zai", "glm-5.3"), contextWindow: 272_000 };
const HOUR = 3_600_000;

/** A context of 100k on a window of 272k. `facts` changes the snapshot, and the other options the outlook. */
function outlookOf({ model = GPT, settings = {}, facts = {}, ...changes } = {}) {
	const size = (key) => (facts.canCompactEarly === false ? undefined : compactAtTokens(settings[key], 272_000));
	const sizes = { compactAt: size("compactAt"), compactWhenIdle: size("compactWhenIdle") };
	const limits = { autoCompacts: true, threshold: 256_000, keepRecentTokens: 20_000, ...sizes };
	const snapshot = {
		...readSituation({ entries: [] }, model, limits),
		contextTokens: 100_000,
		now: 3 * HOUR,
		route: { provider: model.provider, api: model.api, modelId: model.id },
		settings: { ...DEFAULT_SETTINGS, ...settings },
		native: { type: "adapter", adapter: remoteV2 },
		compactionModel: declined("it is not set", "never"),
		canCompactEarly: true,
		...facts,
	};
	return { snapshot, slot: { type: "empty" }, compactions: [], ...changes };
}

const status = (options) => layOut(describeStatus(outlookOf(options)), Infinity);
const off = { type: "off", reason: '"enabled" is false' };
const rival = { type: "extension", reason: "pi-vcc compacts in its own way" };
const readyWith = (coverage, native = { type: "checkpoint" }) => ({
	type: "ready",
	job: { coverage },
	result: { native },
});

function eachCase(label, cases) {
	describe(label, () => {
		for (const [expected, options] of cases) {
			test(expected.replace("\n", "; "), () => {
				const report = status(options);
				assert.equal(label === "the verdict" ? report.match(/: (.*)/)[1] : rowOf(report, label), expected);
			});
		}
	});
}

eachCase("the verdict", [
	["Working.", {}],
	['Off, because "enabled" is false. Pi compacts alone.', { facts: { leftToOthers: off } }],
	["Standing by: pi-vcc compacts in its own way.", { facts: { leftToOthers: rival } }],
	["Working, but only when you run /compact.", { facts: { autoCompacts: false } }],
	["The last summary failed. Nothing is lost.", { slot: { type: "failed" } }],
	["Partly working. Update this extension: Pi hides a part.", { whatIsOutOfReach: "a part" }],
]);

const withCheckpoint = { compacted: { summary: "Text.", checkpoint: {} } };
const withoutCheckpoint = { compacted: { summary: "Text.", details: { fallbackReason: "HTTP 500" } } };
const summary = { type: "summary", why: "the checkpoint belongs to another account" };
eachCase("Model has", [
	["the whole conversation, 100k tokens", {}],
	["a checkpoint and the recent messages, 100k tokens", { facts: withCheckpoint, replay: { type: "checkpoint" } }],
	[
		"a checkpoint, a summary and the recent messages, 100k tokens",
		{ facts: withCheckpoint, replay: { type: "checkpoint", besideSummary: true } },
	],
	[`a summary and the recent messages, 100k tokens; ${summary.why}`, { facts: withCheckpoint, replay: summary }],
	[
		"a summary and the recent messages, 100k tokens; it has no checkpoint (HTTP 500)",
		{ facts: withoutCheckpoint, replay: summary },
	],
	[
		"a summary and the recent messages, 100k tokens",
		{ facts: { ...withoutCheckpoint, native: declined("there is none") }, replay: summary },
	],
]);

const [EARLY, AT_THRESHOLD] = ["at about 243k tokens, 143k from now", "at about 256k tokens, 156k from now"];
const unmet = (first, why) => `${first}\n"compactAt" has no effect, because ${why}`;
const at200k = { compactAt: "200k" };
eachCase("Compacts", [
	[EARLY, {}],
	[AT_THRESHOLD, { settings: { prepareAhead: false } }],
	["soon, as the context has passed 243k tokens", { facts: { contextTokens: 250_000 } }],
	['at about 136k tokens ("compactAt"), 36k from now', { settings: { compactAt: "50%" } }],
	['at about 200k tokens ("compactAt"), 100k from now', { settings: at200k, facts: { leftToOthers: rival } }],
	[unmet(EARLY, "Pi compacts at 256k anyway"), { settings: { compactAt: "1M" } }],
	[unmet(EARLY, "it must be at least 60k"), { settings: { compactAt: "5%" } }],
	[unmet(AT_THRESHOLD, off.reason), { settings: at200k, facts: { leftToOthers: off } }],
	[unmet(AT_THRESHOLD, "it is local"), { settings: at200k, facts: { whyNotBesideTurns: "it is local" } }],
	[
		unmet(AT_THRESHOLD, "this version of Pi cannot be asked to compact early"),
		{ settings: at200k, facts: { canCompactEarly: false } },
	],
	[
		unmet("only on /compact, as Pi's automatic compaction is off", "Pi's automatic compaction is off"),
		{ settings: at200k, facts: { autoCompacts: false } },
	],
]);

eachCase("Prepared", [
	["in the background, from about 223k tokens", {}],
	["in the background, after a coming reply", { facts: { contextTokens: 230_000 } }],
	['not in advance, because "prepareAhead" is false', { settings: { prepareAhead: false } }],
	["being made now", { slot: { type: "running" } }],
	["ready, so you will not wait", { slot: readyWith({}) }],
	["ready for after this break", { slot: readyWith({ idleAt: 1 }) }],
]);

const idle = (compactWhenIdle, model) => ({
	model,
	settings: { compactWhenIdle },
	facts: { native: declined("none") },
});
eachCase("Over a break", [
	['nothing happens ("compactWhenIdle" is off)', {}],
	['compacts above 150k tokens ("compactWhenIdle")', idle("150k", CLAUDE)],
	['"compactWhenIdle" has no effect, because it must be at least 60k', idle("10k", CLAUDE)],
	[`"compactWhenIdle" has no effect, because this model's cache lifetime is not published`, idle("150k", GLM)],
]);

const plan = { native: declined("it is too large") };
eachCase("Method", [
	["the provider's checkpoint, and a text summary", { plan }],
	["a text summary; no checkpoint: it is too large", { plan, facts: { contextTokens: 230_000 } }],
	["a text summary; no checkpoint: HTTP 500", { slot: readyWith({}, declined("HTTP 500")) }],
	["a text summary; no checkpoint: it is paused", { facts: { native: declined("it is paused") } }],
	["a detailed text summary", { isSummaryUsual: true, facts: { native: declined("there is none") } }],
]);

eachCase("Last error", [
	["just now: Oh.", { lastError: { text: "Oh.", at: 3 * HOUR - 59_000 } }],
	["60 min ago: Oh.", { lastError: { text: "Oh.", at: 2 * HOUR } }],
	["3 hours ago: Oh.", { lastError: { text: "Oh.", at: 0 } }],
]);

test("in every state it takes at most twelve rows at 80 columns, and loses no label", () => {
	for (const text of ["it is so", "many words\nand \x1b[31mlines ".repeat(40), "x".repeat(5000), "狐狸".repeat(300)]) {
		const troubles = [
			{ settings: { compactAt: "200k", compactWhenIdle: "1k" }, facts: { whyNotBesideTurns: text } },
			{ facts: { leftToOthers: { type: "extension", reason: text } } },
			{ facts: withCheckpoint, replay: { type: "summary", why: text }, compactions: [{}] },
			{ facts: { native: declined(text), compactionModel: declined(text) } },
			{ lastError: { text, at: 0 } },
			{ whatIsOutOfReach: text },
		];
		for (let chosen = 0; chosen < 2 ** troubles.length; chosen++) {
			const present = troubles.filter((_, index) => chosen & (1 << index));
			const facts = Object.assign({}, ...present.map((trouble) => trouble.facts));
			const lines = describeStatus(outlookOf({ ...Object.assign({}, ...present), facts }));
			const shown = wrapTextWithAnsi(layOut(lines, 80), 78);
			assert.ok(shown.length <= 12, shown.join("\n"));
			assert.equal(
				shown.some((line) => /^ {2}Last error {4}3 hours ago:/.test(line)),
				present.includes(troubles[4]),
			);
			assert.match(shown.at(-1), /^ {2}More +\/provider-compaction ledger/);
		}
	}
});
