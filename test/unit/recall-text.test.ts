import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { excerpt, spanAt } from "../../src/clip.ts";
import { matchesIn } from "../../src/recall/match.ts";
import { pageOf } from "../../src/recall/page.ts";
import { parseQuery } from "../../src/recall/query.ts";
import { image } from "../support/history.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 900, size: "max" });

test("pages of any text stay within their size, split no character, and leave nothing out", () => {
	const texts = fc.oneof(textOf("word ", "\n", "a,b", "x".repeat(300)), textOf("😀", "中", "x"));
	const property = fc.property(texts, fc.integer({ min: 200, max: 3000 }), (text, bytes) => {
		for (let offset = 0; offset < text.length; ) {
			const { start, end } = spanAt(text, offset, bytes);
			const page = text.slice(start, end);
			assert.ok(start <= offset && end > offset && page.isWellFormed() && Buffer.byteLength(page) <= bytes);
			offset = end;
		}
	});
	return fc.assert(property, SEEDED);
});

test("wherever an excerpt starts, it holds a secret whole or not at all", () => {
	for (const secret of ["sk-KEY0123456789_abcdefghijklmnopqrstuvwxyz+/=KEY", `KEY.${"0a".repeat(450)}.KEY`]) {
		for (const separator of [" ", '","']) {
			const text = [...Array(150).fill("word"), secret, ...Array(150).fill("word")].join(separator);
			for (let position = 0; position < text.length; position++) {
				const rest = excerpt(text, position, 480).replace(secret, "");
				assert.doesNotMatch(rest, /KEY|0a|123|xyz/, `at ${position}`);
			}
		}
	}
});

test("paging sends each image once, and counts it against the page", () => {
	const images = [0, 8, 16, 5000, 30_000].map((at) => ({ at, image: image(at) }));
	const reading = { text: "[image] ".repeat(5000), images };
	const sent = [];
	for (let offset = 0; offset < reading.text.length; ) {
		const page = pageOf(reading, offset, 3000, true);
		assert.ok(page.end > offset && (page.end - page.start) / 4 + page.images.length * 1200 <= 3000);
		sent.push(...page.images);
		offset = page.end;
	}
	assert.deepEqual(
		sent,
		images.map((each) => each.image),
	);
});

test("any query is taken literally, and a pasted page makes a bounded number of terms", () => {
	const word = fc.oneof(fc.string({ unit: "binary" }), fc.string(), fc.stringMatching(/^[a-zA-Z]{1,12}$/));
	const property = fc.property(word, word, (first, second) => {
		const query = `${first} ${second}`;
		for (const term of parseQuery(query).terms)
			if (term.word !== undefined) assert.ok(!matchesIn(query, [term]).next().done, query);
	});
	const page = Array.from({ length: 5000 }, (_, index) => `word${index}`).join(" ");
	assert.equal(parseQuery(page).terms.length, 32);
	return fc.assert(property, SEEDED);
});

test("a word matches its other forms in full, and no short word matches inside another", () => {
	const worth = (word, text) => matchesIn(text, parseQuery(word).terms).next().value?.worth;
	const forms =
		"committing commit, stopped stop, fixes fix, bugs bug, keys key, tries try, using use, libraries library";
	for (const [first, second] of forms.split(", ").map((pair) => pair.split(" "))) {
		assert.deepEqual([worth(first, `a ${second}.`), worth(second, `a ${first}.`)], [1, 1], first);
	}
	assert.deepEqual([worth("keys", "API_KEY"), worth("key", "readKeysFrom"), worth("id", "userId")], [1, 1, 1]);
	assert.deepEqual([worth("keys", "monkey keyboard"), worth("x", "box")], [undefined, undefined]);
	assert.ok(worth("port", "export") < 1 && worth("port", "portal") < 1);
});
