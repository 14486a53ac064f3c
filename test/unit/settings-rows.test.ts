import assert from "node:assert/strict";
import { test } from "node:test";
import { getModel } from "@earendil-works/pi-ai/compat";
import { Registry } from "../../src/core/registry/registry.ts";
import { remoteV2 } from "../../src/protocols/remote-v2.ts";
import { DEFAULT_SETTINGS } from "../../src/settings/settings.ts";
import { settingsRows } from "../../src/ui/settings-rows.ts";

const GPT = { ...getModel("openai", "gpt-6.2-sol"), baseUrl: "http://127.0.0.1:1" };
const PI = { enabled: true, reserveTokens: 16_384, keepRecentTokens: 20_000 };

function rowsFor({ model = GPT, subscription = false, settings = {}, ...setup } = {}) {
	const inUse = { model, route: { provider: model.provider, api: model.api, modelId: model.id, subscription } };
	return settingsRows(
		{ inUse, contextWindow: 272_000, piCompaction: PI, models: [], registry: new Registry(), ...setup },
		{ ...DEFAULT_SETTINGS, ...settings },
	);
}
const valuesOf = ({ field }) => field.choices.map(({ value }) => value);

test("sizes run from the least that works to below the size at which it compacts anyway", () => {
	assert.deepEqual(valuesOf(rowsFor().compactAt), [false, 60_000, 80_000, 100_000, 150_000, 200_000]);
	assert.equal(valuesOf(rowsFor({ contextWindow: 1e6 }).compactAt).at(-1), 750_000);
	const piCompaction = { ...PI, reserveTokens: 72_000, keepRecentTokens: 35_000 };
	assert.deepEqual(valuesOf(rowsFor({ piCompaction }).compactAt), [false, 90_000, 100_000, 150_000]);

	const { compactWhenIdle } = rowsFor({ settings: { compactAt: "100k" } });
	assert.deepEqual(valuesOf(compactWhenIdle), [false, 60_000, 80_000]);
	assert.throws(() => compactWhenIdle.field.other.read("150k"), /"Compact sooner" already compacts at 100,000/);

	const { compactAt } = rowsFor({ contextWindow: 64_000 });
	assert.deepEqual(valuesOf(compactAt), [false]);
	assert.match(compactAt.obstacle, /Pi already compacts at 47,616 tokens, and no size below 60,000 leaves room/);
});

test("a typed size is taken only if it has one meaning and would do something", () => {
	const { read } = rowsFor().compactAt.field.other;
	assert.deepEqual(["200,000", "60000", "255615", "0.2M", "60%", "off"].map(read), [
		200_000,
		60_000,
		255_615,
		"0.2M",
		"60%",
		false,
	]);
	for (const [text, fix] of [
		["200", /write 200k/],
		["59,999", /choose 60,000 or more/],
		["0.6%", /choose 60,000 or more/],
		["0.6", /write 60%/],
		["100%", /Pi already compacts at 255,616/],
		["1M", /Pi already compacts at 255,616/],
		...["1,5M", "200.000", "-1", "soon"].map((text) => [text, /write a size as/]),
	]) {
		assert.throws(() => read(text), fix, text);
	}
});

test("a size setting says when it does nothing", () => {
	const idleOn = (model) => rowsFor({ model: { ...GPT, promptCache: undefined, ...model } }).compactWhenIdle.obstacle;
	assert.equal(idleOn({}), undefined);
	assert.equal(idleOn({ id: "other", promptCache: { short: 300, long: 3600 } }), undefined);
	assert.match(idleOn({ id: "other" }), /not known how long this model's cache lasts/);
	assert.match(rowsFor({ piCompaction: { ...PI, enabled: false } }).compactAt.obstacle, /auto-compact is off/);
	assert.match(rowsFor({ settings: { enabled: false } }).compactAt.obstacle, /turned off/);
	assert.match(rowsFor({ settings: { compactAt: "1M" } }).compactAt.obstacle, /Pi already compacts/);
});

test("the models are the others on the same provider, API and URL, cheapest first and with their prices", () => {
	const other = (id, input, more) => ({
		...GPT,
		id,
		contextWindow: 400_000,
		cost: { input, output: input * 8 },
		...more,
	});
	const models = [
		GPT,
		other("dear", 5),
		other("unpriced", 0),
		other("cheap", 0.25),
		other("elsewhere", 1, { baseUrl: "http://127.0.0.1:2" }),
		other("chat", 1, { api: "openai-completions" }),
		other("foreign", 1, { provider: "other" }),
	];
	const { field } = rowsFor({ models }).compactionModel;
	assert.deepEqual(field.choices, [
		{ value: "" },
		{ value: "cheap", description: "$0.25 in, $2 out, 400k window" },
		{ value: "dear", description: "$5 in, $40 out, 400k window" },
		{ value: "unpriced", description: "no listed price, 400k window" },
	]);
	assert.equal(rowsFor({ models: [GPT] }).compactionModel.field.other, undefined);
	assert.equal(field.other.read("openai/cheap"), "openai/cheap");
	for (const name of [GPT.id, "elsewhere", "other/foreign", "chaep"]) {
		assert.throws(() => field.other.read(name), /is not another model with this provider, API and URL/);
	}
});

test("the protocols are those that can work here, a third party's included", () => {
	const protocols = (setup) => valuesOf(rowsFor(setup).protocol).slice(1, -2);
	assert.deepEqual(protocols({}), ["remote-v2", "responses-compact", "context-management"]);
	assert.ok(!protocols({ subscription: true }).includes("remote-v2"));
	assert.ok(!protocols({ model: getModel("openai-codex", "gpt-6.2-sol") }).includes("responses-compact"));
	assert.deepEqual(protocols({ model: getModel("anthropic", "claude-opus-5-5") }), ["anthropic-compaction"]);
	assert.deepEqual(protocols({ model: { ...GPT, api: "openai-completions" } }), []);

	const registry = new Registry();
	registry.offer({ ...remoteV2, id: "fits", claims: () => ({ priority: 0 }) }, assert.fail);
	registry.offer({ ...remoteV2, id: "declines", claims: () => ({ reason: "not here" }) }, assert.fail);
	assert.deepEqual(protocols({ registry }), [...protocols({}), "fits"]);
});

test("with no model, sizes in tokens can still be chosen", () => {
	const { compactAt, protocol } = rowsFor({ inUse: undefined, contextWindow: 0 });
	assert.equal(compactAt.field.other.read("900k"), "900k");
	assert.throws(() => compactAt.field.other.read("60%"), /give the size in tokens/);
	assert.deepEqual(valuesOf(protocol), ["auto", "summary", "none"]);
});

test("a time limit is typed in seconds", () => {
	assert.equal(rowsFor().requestTimeoutMs.field.other.read("1,200"), 1_200_000);
});
