import assert from "node:assert/strict";
import { test } from "node:test";
import { markdownTable } from "../../scripts/markdown-table.ts";
import { randomSource, shuffled } from "../../scripts/random.ts";

test("a table is aligned, and no cell breaks out of it", () => {
	assert.deepEqual(markdownTable(["Name", "N"], [["a|b\\\nc", 12]]).split("\n"), [
		"| Name     | N  |",
		"| -------- | -- |",
		String.raw`| a\|b\\ c | 12 |`,
	]);
});

test("a source's name fixes its shuffle, which loses no item", () => {
	const letters = [..."abcdefghij"];
	const order = (name) => shuffled(randomSource(name), letters);
	assert.deepEqual(order("one"), order("one"));
	assert.notDeepEqual(order("one"), order("two"));
	assert.deepEqual(order("one").sort(), letters);
});
