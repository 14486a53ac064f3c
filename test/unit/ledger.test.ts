import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { costOf, describeCost } from "../../src/ui/charges.ts";
import { clipToRows, layOut } from "../../src/ui/layout.ts";
import { describeInOneLine, describeTotal, tabulate } from "../../src/ui/ledger.ts";
import { describeSettings } from "../../src/ui/ledger-report.ts";

const compaction = (cost, reason = "threshold") => ({
	entry: { tokensBefore: 246_000 },
	details: { checkpoint: {}, reason, waitedMs: 12_300 },
	tokensAfter: 31_200,
	cost: { dollars: 0, cached: 0, fresh: 0, ...cost },
});
const paid = compaction({ dollars: 0.1234 });
const covered = compaction({ cached: 450_000, fresh: 8210 }, "compactWhenIdle");

test("a subscription's tokens are counted apart from dollars, and cached ones apart from fresh ones", () => {
	const registry = {
		getProvider: (id) => ({ auth: { oauth: { isSubscription: id === "plan" } }, getModels: () => [{}] }),
		isUsingOAuth: () => true,
	};
	const usage = { input: 100, cacheWrite: 20, output: 3, cacheRead: 9000, cost: { total: 0.5 } };
	const cost = costOf(registry, [
		{ provider: "plan", usage },
		{ provider: "key", usage },
	]);
	assert.equal(describeCost(cost), "$0.5000 + 9k cached + 123 fresh tokens");
	assert.equal(describeCost(costOf(registry, [])), "nothing");
});

describe("the table", () => {
	const costsOf = (...compactions) => tabulate(compactions).map((line) => line.split(/ {2,}/).slice(7).join(" "));

	test("has only the columns of cost that it needs", () => {
		assert.deepEqual(costsOf(paid), ["Cost", "$0.1234"]);
		assert.deepEqual(costsOf(covered), ["Cached Fresh", "450k 8.21k"]);
		assert.deepEqual(costsOf(paid, covered, { entry: {} }), [
			"Cost Cached Fresh",
			"$0.1234 - -",
			"- 450k 8.21k",
			"? ? ?",
		]);
	});

	test("fits into 80 columns at its widest", () => {
		const lines = tabulate([paid, ...Array(200).fill(covered)]);
		assert.ok(Math.max(...lines.map(({ length }) => length)) <= 78, lines[0]);
	});

	test("has a total that owns up to what is unknown", () => {
		assert.equal(describeTotal([paid, paid, { entry: {} }]), "3 compactions, $0.2468, 1 of unknown cost");
		assert.equal(describeTotal([]), "0 compactions");
	});
});

test("a compaction's line has the sizes, the wait and the cost, in one row of 80 columns", () => {
	const lines = [paid, covered].map(describeInOneLine);
	assert.deepEqual(lines, [
		"246k to 31.2k tokens, waited 12.3 s, cost $0.1234",
		"246k to 31.2k, waited 12.3 s, 450k cached + 8.21k fresh",
	]);
	for (const line of lines) assert.ok(layOut([line], 80).length <= 78);
});

test("a setting is listed under the source that decides it, and long instructions are cut", () => {
	const layers = [
		{ source: "a.json", values: { notify: true, maxRetries: 1, instructions: `Keep\n${"it all, ".repeat(99)}` } },
		{ source: "b.json", scope: "openai", values: { maxRetries: 2 } },
	];
	assert.deepEqual(describeSettings(layers), [
		"from a.json",
		'  instructions = "Keep it all, it all, it all, it all, it…"',
		"  notify = true",
		"from b.json",
		"  maxRetries = 2, for openai",
		"all others are defaults",
	]);
});

test("only a notice that is too tall is cut, in its tallest line, and the cut is marked", () => {
	const lines = ["Title", `  Short         ${"word ".repeat(15)}end`, `  Long          ${"word ".repeat(40)}end`];
	assert.deepEqual(clipToRows(lines, 7, 80), lines);
	const clipped = clipToRows(lines, 5, 80);
	assert.deepEqual(clipped.slice(0, 2), lines.slice(0, 2));
	assert.match(clipped[2], /…$/);
	assert.equal(layOut(clipped, 80).split("\n").length, 5);
});
