import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { builtInAdapters } from "../../src/protocols/index.ts";
import { remoteV2 } from "../../src/protocols/remote-v2.ts";
import { checkAdapter, testAdapter } from "../../src/testing.ts";
import { CHECKOUT } from "../support/cli.ts";
import { samplesFor } from "../support/samples.ts";

for (const adapter of builtInAdapters) testAdapter(adapter, samplesFor(adapter));

const broken = [
	[{ contract: 0 }, /registration/],
	[{ claims: () => ({ reason: "never" }) }, /claims the sample route/],
	[{ identify: ({ headers }) => ({ token: headers.authorization }) }, /neither a credential/],
	[{ buildRequest: (request) => ({ ...request, url: "https://elsewhere.example/" }) }, /same origin/],
	[{ buildRequest: (request) => Object.assign(request, { body: { ...request.body, more: 1 } }) }, /same origin/],
	[{ validateResponse: ({ request }) => ({ ok: true, state: request.headers, tokens: 1 }) }, /no credential/],
	[{ validateResponse: ({ reply }) => remoteV2.validateResponse(reply.events[0].missing.field) }, /without throwing/],
	[{ projectReplay: ({ payload }) => payload }, /in place of the summary/],
	[{ projectReplay: ({ payload, state }) => ({ ...payload, input: state.items }) }, /keeps the other messages/],
	[{ projectReplay: (replay) => remoteV2.projectReplay(replay) ?? replay.payload }, /declines/],
	[{ isRefusal: () => true }, /tells a refusal/],
	[{ summary: { kind: "own" } }, /saves JSON/],
	[{ summary: { kind: "append", append: (payload) => payload } }, /appends a summary instruction/],
];
for (const [change, check] of broken) {
	test(`an adapter with a broken ${Object.keys(change)} fails "${check.source}"`, () => {
		const failed = checkAdapter({ ...remoteV2, ...change }, samplesFor(remoteV2));
		assert.match(failed.map(({ name }) => name).join("\n"), check);
	});
}

test("the example passes it as an author would run it, through the package's entry point", async (t) => {
	const folder = mkdtempSync(join(tmpdir(), "memo-"));
	t.after(() => rmSync(folder, { recursive: true }));
	cpSync(join(CHECKOUT, "examples", "memo"), folder, {
		recursive: true,
		filter: (path) => !path.endsWith("node_modules"),
	});
	mkdirSync(join(folder, "node_modules"));
	symlinkSync(CHECKOUT, join(folder, "node_modules", "pi-provider-compaction"));
	symlinkSync(join(CHECKOUT, "node_modules", "typebox"), join(folder, "node_modules", "typebox"));
	const { NODE_TEST_CONTEXT: _inner, ...env } = process.env;
	const { stdout } = await promisify(execFile)("npm", ["test"], { cwd: folder, env });
	assert.match(stdout, /pass 10\n. fail 0/);
});
