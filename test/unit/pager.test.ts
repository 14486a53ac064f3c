import assert from "node:assert/strict";
import { test } from "node:test";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import * as fc from "fast-check";
import { Pager } from "../../src/ui/pager.ts";

test("after any scrolling, the window is the one that wrapping the whole text would give", () => {
	const line = fc.array(fc.constantFrom("a", "word", "中文", "x".repeat(30)), { maxLength: 12 });
	const moves = fc.array(fc.oneof(fc.integer({ min: -9, max: 9 }), fc.constantFrom(Infinity, -Infinity)));
	const property = fc.property(fc.array(line, { maxLength: 20 }), moves, (lines, moves) => {
		const text = [...lines.map((words) => words.join(" ")), "end"].join("\n");
		const all = wrapTextWithAnsi(text, 20);
		const pager = new Pager(text, 0, (line) => line);
		let top = 0;
		for (const move of [0, ...moves]) {
			pager.scroll(move);
			top = Math.max(0, Math.min(top + move, all.length - 5));
			assert.deepEqual(pager.render(20, 5).rows, all.slice(top, top + 5));
		}
	});
	return fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a text of megabytes on one line opens at its match, and only what is near is styled", () => {
	const text = `${"word ".repeat(400_000)}heron ${"😀".repeat(400_000)}`;
	let styled = 0;
	const pager = new Pager(text, text.indexOf("heron"), (line) => {
		styled += line.length;
		assert.ok(line.isWellFormed());
		return line;
	});
	assert.match(pager.render(80, 10).rows.slice(1, 4).join(), /heron/);
	assert.ok(styled < 30_000);
});
