import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { test } from "node:test";
import { CHECKOUT } from "../support/cli.ts";

/** From the top down. A file is in the first row that it matches, and may import its own row and those beneath. */
const ROWS = [
	/^(index|extension|opened|adapter|testing)\.ts$|^testing\//,
	/^(ui|recall)\//,
	/^core\/[\w-]+\.ts$/,
	/^core\/(replay|registry)\//,
	/^core\/compaction\//,
	/^core\/policy\//,
	/^core\/(provider|pi)\//,
	/^(protocols|storage|settings)\//,
	/^identity\//,
	/^[\w-]+\.ts$/,
];

const SOURCE = join(CHECKOUT, "src");
const texts = new Map(
	readdirSync(SOURCE, { recursive: true })
		.filter((name) => name.endsWith(".ts"))
		.map((name) => [name.replaceAll("\\", "/"), readFileSync(join(SOURCE, name), "utf8")]),
);
/** Static, dynamic and type-only alike. */
const importsOf = (file) =>
	[...texts.get(file).matchAll(/(?:from |import\(|import )"(\.[^"]+)"/g)].map(([, path]) =>
		posix.join(posix.dirname(file), path),
	);
const rowOf = (file) => ROWS.findIndex((row) => row.test(file));
const edges = [...texts.keys()].flatMap((file) => importsOf(file).map((target) => [file, target]));

test("no import runs upward", () => {
	assert.ok(edges.length > texts.size);
	assert.deepEqual(
		[...texts.keys()].filter((file) => rowOf(file) < 0),
		[],
	);
	assert.deepEqual(
		edges.filter(([file, target]) => rowOf(target) < rowOf(file)),
		[],
	);
});

test("no import runs in a circle", () => {
	const cleared = new Set();
	const visit = (file, path) => {
		assert.ok(!path.includes(file), [...path.slice(path.indexOf(file)), file].join(" -> "));
		if (!cleared.has(file)) for (const target of importsOf(file)) visit(target, [...path, file]);
		cleared.add(file);
	};
	for (const file of texts.keys()) visit(file, []);
});

test("policy reads no clock and reaches neither Pi nor a provider", () => {
	const impure = /Date\.now|new Date|setTimeout|\basync\b|"node:|\/(provider|pi)\//;
	const policy = [...texts].filter(([file]) => file.startsWith("core/policy/"));
	assert.ok(policy.length > 0);
	assert.deepEqual(
		policy.filter(([, text]) => impure.test(text)).map(([file]) => file),
		[],
	);
});

test("only core/provider sends anything", () => {
	const senders = [...texts].filter(([, text]) => /streamSimple\(|\bfetch\(|from "ky"/.test(text));
	assert.deepEqual([...new Set(senders.map(([file]) => posix.dirname(file)))], ["core/provider"]);
});
