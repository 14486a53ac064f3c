import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { Value } from "typebox/value";
import { describe } from "../../src/failure.ts";
import { builtInAdapters } from "../../src/protocols/index.ts";
import { readSettingsFile } from "../../src/settings/file.ts";
import { settingsSchema } from "../../src/settings/schema.ts";
import { DEFAULT_SETTINGS } from "../../src/settings/settings.ts";
import { readBranch } from "../../src/storage/branch.ts";
import { readCompacted } from "../../src/storage/compacted.ts";
import { FORMAT } from "../../src/storage/details.ts";
import { Vault } from "../emulator/vault.ts";
import { FORMATS, foreignSession } from "../support/foreign-formats.ts";
import { samplesFor } from "../support/samples.ts";

const RUNS = { seed: 1, numRuns: 1000 };

/** Random JSON rarely gets past a reader's first check, so this takes a valid value and breaks up to three places in it. */
function damaged(valid) {
	const changes = fc.array(fc.tuple(fc.nat(), fc.option(fc.jsonValue({ maxDepth: 2 }), { nil: undefined })), {
		maxLength: 3,
	});
	return changes.map((list) =>
		list.reduce((value, [place, replacement]) => {
			let count = 0;
			JSON.stringify(value, (_key, field) => ++count && field);
			let index = 0;
			return JSON.parse(
				JSON.stringify(value, (_key, field) => (index++ === place % count ? replacement : field)) ?? "null",
			);
		}, valid),
	);
}

for (const adapter of builtInAdapters) {
	const { route, request, reply, payloadAfter } = samplesFor(adapter);
	const validate = (any) =>
		adapter.validateResponse({
			request: adapter.buildRequest(request, {}),
			reply: any,
			budget: { retainedTokens: 99, prompts: new Set() },
		});
	const replay = (state) =>
		adapter.projectReplay({ payload: payloadAfter("S"), summaryText: "S", state, keptReplies: 1 });

	test(`${adapter.id} on ${route.provider}: any reply gives a checkpoint that replays, or a message`, () => {
		const replies = damaged(reply.events ?? reply.json).map((value) =>
			Array.isArray(value) ? { events: value } : { json: value },
		);
		const property = fc.property(replies, (any) => {
			const result = validate(any);
			assert.ok(Object.values(result.usage ?? {}).every((count) => Number.isFinite(count) && count >= 0));
			assert.ok(result.ok ? result.tokens > 0 && replay(result.state) : result.message);
		});
		return fc.assert(property, RUNS);
	});

	test(`${adapter.id} on ${route.provider}: any saved state is replayed in place of the summary, or declined`, () => {
		const property = fc.property(damaged(validate(reply).state), (state) => {
			const payload = replay(state);
			if (payload) assert.match(JSON.stringify(payload), /"type":"compaction"/);
		});
		return fc.assert(property, RUNS);
	});
}

test("any stored details give the entry's summary or none, and a whole checkpoint or none", () => {
	const foreign = Object.values(FORMATS).map((format) => {
		const manager = SessionManager.inMemory();
		foreignSession(format).options.seed(manager, { vault: new Vault(), url: "http://127.0.0.1:1" });
		return readBranch(manager).compaction;
	});
	const checkpoint = {
		protocol: "p",
		identity: { provider: "a", api: "b", digests: { c: "d" } },
		model: "m",
		tokens: 1,
		state: {},
	};
	const details = {
		...FORMAT,
		checkpoint,
		readFiles: [],
		modifiedFiles: [],
		tokensAfter: 1,
		elapsedMs: 1,
		waitedMs: 1,
	};
	const entries = [...foreign, { type: "compaction", id: "1", summary: "Real.", details }].map((entry) =>
		damaged(entry.details).map((changed) => ({ ...entry, details: changed })),
	);
	const property = fc.property(fc.oneof(...entries), (entry) => {
		const { summary, checkpoint: read } = readCompacted({ entries: [entry], compaction: entry });
		assert.ok(summary === undefined || summary === entry.summary);
		const texts = read
			? [read.protocol, read.identity.provider, read.identity.api, ...Object.values(read.identity.digests)]
			: [];
		assert.ok(texts.every((text) => typeof text === "string"));
	});
	return fc.assert(property, { ...RUNS, numRuns: 5000 });
});

test("any settings file gives values that fit the schema, and a message unless the whole file fits", async (t) => {
	const folder = mkdtempSync(join(tmpdir(), "settings-"));
	t.after(() => rmSync(folder, { recursive: true }));
	const [path, schema] = [join(folder, "settings.json"), settingsSchema()];
	const valid = { ...DEFAULT_SETTINGS, providers: { openai: { maxRetries: 1, protocol: "none" } } };
	const files = fc.oneof(
		damaged(valid).map((value) => ({ value, bytes: JSON.stringify(value) })),
		fc.record({ bytes: fc.uint8Array() }),
	);
	const property = fc.asyncProperty(files, async ({ value, bytes }) => {
		writeFileSync(path, bytes);
		const problems = [];
		const checks = { protocols: async () => [], keepRecentTokens: () => 20_000 };
		const layers = await readSettingsFile(path, checks, (problem) => problems.push(problem)).catch((error) => {
			assert.match(error.message, /^it (is not JSON|must hold one JSON object)/);
			problems.push(error);
			return [];
		});
		assert.ok(layers.every(({ values }) => Value.Check(schema, values)));
		assert.ok(value === undefined || Value.Check(schema, value) || problems.length > 0);
	});
	await fc.assert(property, RUNS);
});

test("any error text becomes one short line without the secret", () => {
	const text = fc.string({ unit: "binary", maxLength: 400, size: "max" });
	const property = fc.property(text, text, (before, after) => {
		const line = describe(new Error(`${before}top-s3cret${after}`), ["top-s3cret"]);
		assert.ok(line.length <= 241 && !/s3cret|[\r\n]/.test(line));
	});
	return fc.assert(property, RUNS);
});

test("a credential that is not ours, or is quoted in part, is hidden by its shape", () => {
	for (const key of ["sk-ab****wxyz", "xai-ab****wxyz", "ghu_abcdefgh", "eyJhbGciOiJub25lIn0.e30", "Bearer abc"]) {
		assert.equal(describe(new Error(`Bad key ${key} given`)), "Bad key [hidden] given");
	}
});
