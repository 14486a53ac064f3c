import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { excerpt, spanAt } from "../../src/clip.ts";
import { pageOf } from "../../src/recall/page.ts";
import { termsOf } from "../../src/recall/query.ts";
import { bitsOf, mayHold, sieveOf } from "../../src/recall/sieve.ts";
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

test("the sieve never rules out a text that holds a term, and does rule out others", () => {
	const property = fc.property(
		textOf(..."abcXYZ_/.19éÉЖж中"),
		fc.nat(),
		fc.integer({ min: 65_520, max: 65_540 }),
		(text, at, lead) => {
			const word = text.slice(at % text.length).slice(0, 12);
			const sieve = sieveOf(" ".repeat(lead - (at % text.length)) + text);
			assert.ok(mayHold(sieve, bitsOf([word.toUpperCase()])));
			assert.ok(!mayHold(sieve, bitsOf(["something else entirely"])));
		},
	);
	return fc.assert(property, SEEDED);
});

test("any query is taken literally, and a pasted page makes a bounded number of terms", () => {
	const property = fc.property(fc.string({ unit: "binary" }), fc.string(), (first, second) => {
		const query = `${first} ${second}`;
		for (const { word, pattern } of termsOf(query))
			if (word !== undefined) assert.ok(word && query.search(pattern) >= 0);
	});
	assert.equal(termsOf(Array.from({ length: 5000 }, (_, index) => `word${index}`).join(" ")).length, 48);
	return fc.assert(property, SEEDED);
});
