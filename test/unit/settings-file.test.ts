import assert from "node:assert/strict";
import { lstatSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import * as fc from "fast-check";
import { parse } from "jsonc-parser";
import { Value } from "typebox/value";
import { builtInAdapters } from "../../src/protocols/index.ts";
import { compactAtTokens } from "../../src/settings/compact-at.ts";
import { readSettingsFile } from "../../src/settings/file.ts";
import { BUILT_IN_PROTOCOLS } from "../../src/settings/keys.ts";
import { settingsSchema } from "../../src/settings/schema.ts";
import { DEFAULT_SETTINGS } from "../../src/settings/settings.ts";
import { writeSetting } from "../../src/settings/write.ts";

const FILE = "settings.json";
const CHECKS = { protocols: async () => [...BUILT_IN_PROTOCOLS, "acme"], keepRecentTokens: () => 20_000 };

function scratch(t) {
	const folder = mkdtempSync(join(tmpdir(), "settings-"));
	t.after(() => rmSync(folder, { recursive: true }));
	const write = (content) => {
		writeFileSync(join(folder, FILE), content);
		return join(folder, FILE);
	};
	return { folder, write };
}

async function read(t, content, checks = CHECKS) {
	const problems = [];
	const [{ values }] = await readSettingsFile(scratch(t).write(content), checks, (problem) => problems.push(problem));
	return { values, problems };
}

describe("a file as people save it gives the same settings", () => {
	const clean = '{\n\t"maxRetries": 5,\n\t"notify": true\n}\n';
	const files = {
		clean,
		"with a byte-order mark": `\ufeff${clean}`,
		"with CRLF": clean.replaceAll("\n", "\r\n"),
		"with comments": `// Mine\n${clean.replace("5,", "5, /* plenty */")}`,
		"with a trailing comma": clean.replace("true", "true,"),
		"with $schema": clean.replace("{", '{ "$schema": "./settings.schema.json",'),
	};
	for (const [name, content] of Object.entries(files)) {
		test(name, async (t) => {
			assert.deepEqual(await read(t, content), { values: { maxRetries: 5, notify: true }, problems: [] });
		});
	}
	for (const content of ["", " \r\n", "\ufeff", "// nothing yet"]) {
		test(`empty: ${JSON.stringify(content)}`, async (t) => {
			assert.deepEqual(await read(t, content), { values: {}, problems: [] });
		});
	}
});

describe("a file that cannot be read gets a message that names the cause", () => {
	const files = [
		['{\n"notify": true\n"enabled": false}', /it is not JSON: line 3 needs a comma before its next item$/],
		["{\r\n  notify: true\r\n}", /line 2 has notify, which JSON does not allow; names and text need straight double/],
		["```json\n{}\n```", /line 1 has ```json, which/],
		['{ "compactAt": NaN }', /line 1 has NaN, which/],
		['{ "notify": true', /line 1 ends with a } missing/],
		['{ "instructions": "One.\nTwo." }', /line 1 lacks a closing quote; inside quotes, write a line break as \\n/],
		['{ "compactAt": 200000 "notify": true }', /line 1 needs a comma/],
		['{ "maxRetries": 2,, "notify": true }', /line 1 (lacks a value|needs a name)/],
		[Buffer.from('\ufeff{"notify": true}', "utf16le"), /not JSON in UTF-8/],
		["[true]", /must hold one JSON object/],
		["null", /must hold one JSON object/],
		[" ".repeat(70_000), /larger than 64 KiB/],
		...["200,000", "1,250,000", "1.000.000", "200 000", "200_000", "200k", "0.2M", "60%"].map((number) => [
			`{\n"compactAt": ${number},\n"notify": true }`,
			new RegExp(`line 2 has ${RegExp.escape(number)} without quotes; write a number in digits alone`),
		]),
	];
	for (const [content, cause] of files) test(cause.source, (t) => assert.rejects(read(t, content), cause));
});

describe("a wrong key gets one message, and the other keys still apply", () => {
	const cases = [
		['"enabled": "no"', /"enabled" must be true or false, not "no"/],
		['"maxRetries": -1', /"maxRetries" must be a whole number from 0 to 10 without quotes, not -1/],
		['"maxRetries": "3"', /"maxRetries" must be a whole number from 0 to 10 without quotes, not "3"/],
		['"requestTimeoutMs": 1e12', /"requestTimeoutMs" must be a whole number/],
		['"requestTimeoutMs": 300.000', /is 300.000, which could mean two things; write 300000 or 300\./],
		['"protocol": "Summary "', /"protocol" must be auto, summary, none or one of remote-v2, .*acme, not "Summary "/],
		[`"instructions": "${"x".repeat(4001)}"`, /"instructions" must be .* at most 4000 characters, not "x{39}…\./],
		['"instructions": "caf\xe9"', /"instructions" has a character that cannot be read; save the file as UTF-8/],
		['"prepareahead": false', /"prepareahead" is not a setting \(use enabled, /],
		['"providers": []', /"providers" must be an object/],
		['"providers": { "openai": { "enabled": 0 } }', /"providers.openai.enabled" must be true or false/],
		['"__proto__": { "enabled": false }', /"__proto__" is not a setting/],
		['"notify": false', /"notify" is given twice/],
	];
	for (const [member, message] of cases) {
		test(member.slice(0, 50), async (t) => {
			const { values, problems } = await read(t, Buffer.from(`{ ${member}, "notify": true }`, "latin1"));
			assert.deepEqual(values, { notify: true });
			assert.equal(problems.length, 1);
			assert.match(problems[0], message);
		});
	}
});

for (const key of ["compactAt", "compactWhenIdle"]) {
	test(`${key} takes a size however it is plainly written`, async (t) => {
		const spellings = ["200000", "200,000", "200 000", "200\u202f000", "200_000", "200k", " 200 K ", "0.2M", "50%"];
		for (const size of [200_000, ...spellings]) {
			const { values, problems } = await read(t, JSON.stringify({ [key]: size }));
			assert.deepEqual([compactAtTokens(values[key], 400_000), problems], [200_000, []], String(size));
		}
	});

	test(`${key} refuses a size that could mean two things`, async (t) => {
		for (const size of ['"1,5M"', '"1,500k"', '"200.000"', "200.000", '"20,00"', '"0,600"', '"0.6"', "0.6", "true"]) {
			const { values, problems } = await read(t, `{ "${key}": ${size} }`);
			assert.deepEqual(values, {}, size);
			assert.match(problems.join(), /could mean two things|the least that will do is 60000 tokens/);
			assert.ok(problems[0].includes(size));
		}
	});
}

test("instructions of the greatest length are kept as they are", async (t) => {
	const instructions = `Größe\n${"語".repeat(3994)}`;
	assert.deepEqual(await read(t, JSON.stringify({ instructions })), { values: { instructions }, problems: [] });
});

test("the adapters are loaded only for a protocol that is not built in", async (t) => {
	assert.deepEqual(new Set(BUILT_IN_PROTOCOLS), new Set(builtInAdapters.map(({ id }) => id)));
	const unused = { protocols: assert.fail, keepRecentTokens: assert.fail };
	assert.deepEqual((await read(t, '{ "protocol": "remote-v2", "compactAt": "1M" }', unused)).problems, []);
	assert.deepEqual((await read(t, '{ "protocol": "acme" }')).values, { protocol: "acme" });
});

test("the shipped JSON Schema is current, accepts the defaults and refuses an unknown key", () => {
	const shipped = JSON.parse(readFileSync(new URL("../../settings.schema.json", import.meta.url), "utf8"));
	assert.deepEqual(shipped, JSON.parse(JSON.stringify(settingsSchema())), "run npm run schema");
	assert.ok(Value.Check(shipped, { $schema: "x", ...DEFAULT_SETTINGS, providers: { openai: DEFAULT_SETTINGS } }));
	assert.ok(!Value.Check(shipped, { providers: { openai: { typo: true } } }));
});

test("a file that an edit would damage or miss is left as it is, and a link stays a link", (t) => {
	const { write, folder } = scratch(t);
	const change = { scope: "openai", key: "notify", value: true };
	for (const [content, cause] of [
		[Buffer.from("// Größe\n{}", "latin1"), /not in UTF-8/],
		['{ "providers": {}, "providers": {} }', /"providers" is given twice/],
		['{ "providers": [] }', /"providers" must be an object/],
		[`// ${"x".repeat(64 * 1024 - 10)}\n{}`, /would be larger than 64 KiB/],
	]) {
		const path = write(content);
		assert.throws(() => writeSetting(path, change), cause);
		assert.deepEqual(readFileSync(path), Buffer.from(content));
	}
	const link = join(folder, "link.json");
	symlinkSync(write("// Nothing yet"), link);
	writeSetting(link, change);
	assert.ok(lstatSync(link).isSymbolicLink());
	assert.equal(
		readFileSync(join(folder, FILE), "utf8"),
		'// Nothing yet\n{\n\t"providers": {\n\t\t"openai": {\n\t\t\t"notify": true\n\t\t}\n\t}\n}\n',
	);
});

test("any edit keeps every comment and every other key", async (t) => {
	const { write, folder } = scratch(t);
	const keys = ["notify", "recall", "enabled"];
	const gap = fc.constantFrom("", " ", "\n\t", "\r\n  ", " // note, one\n", " // note, one\r\n", "/* note, two */");
	const member = fc.tuple(gap, gap);
	const edit = fc.record({ key: fc.constantFrom(...keys), value: fc.constantFrom(true, undefined) });
	const property = fc.property(fc.array(member, { maxLength: 3 }), gap, edit, (members, end, { key, value }) => {
		const before = `{${members.map(([left, right], index) => `${left}"${keys[index]}": false${right}`).join(",")}${end}}`;
		writeSetting(write(before), { scope: undefined, key, value });
		const [after, errors] = [readFileSync(join(folder, FILE), "utf8"), []];
		assert.deepEqual({ ...parse(after, errors) }, JSON.parse(JSON.stringify({ ...parse(before), [key]: value })));
		assert.deepEqual(errors, []);
		assert.deepEqual(after.match(/note, \w+/g), before.match(/note, \w+/g));
	});
	await fc.assert(property, { seed: 1, numRuns: 200 });
});
