import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { assertNotices } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { providerError } from "../support/requests.ts";
import { ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";

const PRIVATE = /s3cret|127\.0\.0\.1|intranet|FACT|Zanzibar|hunter|acquisition|机密/i;

async function startLogged(t, options, name = "debug.log") {
	const folder = mkdtempSync(join(tmpdir(), "log-"));
	const path = join(folder, name);
	const pi = await startPi(t, { ...options, env: { PI_PROVIDER_COMPACTION_DEBUG: path } });
	t.after(() => rmSync(folder, { recursive: true }));
	await pi.prompt("The Zanzibar acquisition is 机密.\nhunter2 is the password.");
	await pi.chat();
	const logged = (event) => {
		const text = readFileSync(path, "utf8");
		assert.doesNotMatch(text, PRIVATE);
		const entries = text
			.trim()
			.split("\n")
			.map((line) => JSON.parse(line));
		return entries.filter((entry) => entry.event === event);
	};
	return { pi, logged };
}

for (const [route, forms] of [
	["openai", ["appended", "remote-v2"]],
	["anthropic", ["anthropic-compaction"]],
	["completions", ["appended"]],
	["google", ["appended"]],
	["bedrock", ["appended"]],
]) {
	test(`on ${route} every request is logged with its outcome`, async (t) => {
		const { pi, logged } = await startLogged(t, { route });
		await pi.chat();
		await pi.compact();
		const responses = logged("response");
		assert.deepEqual(responses.map(({ form }) => form).sort(), forms);
		assert.deepEqual(new Set(logged("request").map(({ id }) => id)), new Set(responses.map(({ id }) => id)));
		for (const { half, model, api, attempt, outcome, status, bytes, ms, usage, stopReason } of responses) {
			const exchange = pi.emulator.last(half === "native" ? "native" : "summary");
			assert.deepEqual(
				[model, api, attempt, outcome, status],
				[ROUTES[route].model, pi.session.model.api, 1, "ok", 200],
			);
			assert.ok(Math.abs(bytes / exchange.raw.length - 1) < 0.05 && ms >= 0);
			assert.deepEqual([usage.output, usage.cacheRead], [exchange.usage.output, exchange.usage.cacheRead]);
			assert.equal(stopReason, half === "native" ? undefined : "stop");
		}
	});
}

test("each attempt is logged, and so is an answer that is no summary", async (t) => {
	const { pi, logged } = await startLogged(t, { route: "completions" });
	pi.emulator.fail("summary", { status: 503 }, 1);
	pi.emulator.fail("summary", { answer: { text: "Back to the Zanzibar acquisition." } });
	await pi.compact();
	const responses = logged("response");
	assert.deepEqual(
		responses.map(({ form, attempt, status, outcome }) => [form, attempt, status, outcome]),
		[
			["appended", 1, 503, "route"],
			["appended", 2, 200, "route"],
			["transcript", 1, 200, "ok"],
		],
	);
	assert.equal(responses[1].error, "the answer is not a summary");
});

test("a native reply that is rejected is logged by its shape", async (t) => {
	const { pi, logged } = await startLogged(t);
	pi.emulator.fail("native", { answer: { text: "Back to the Zanzibar acquisition." } });
	await pi.compact();
	const { shape, status } = logged("response").find(({ half }) => half === "native");
	assert.equal(status, 200);
	assert.ok(shape.includes("response.output_item.done(message(output_text))"), shape.join());
});

test("a request that the user cancels is logged as such", async (t) => {
	const { pi, logged } = await startLogged(t, { route: "completions" });
	pi.emulator.hold("summary");
	const compacting = assert.rejects(pi.compact());
	await until(() => pi.emulator.all("summary").length === 1);
	pi.session.abortCompaction();
	await compacting;
	await until(() => logged("response")[0]?.outcome === "cancelled");
});

describe("an error is logged without what it quotes", () => {
	const quotes = {
		"the conversation": String.raw`{'input': 'The Zanzibar acquisition is \u673a\u5bc6 机密.\nhunter2 is the pa...'}`,
		"a word that is cut off": "near acquisition, hunter…",
		"a key and hosts": "sk-alice-s3cret at https://llm.intranet.test/v1, via proxy.intranet.test and 127.0.0.1:80",
	};
	for (const [name, quote] of Object.entries(quotes)) {
		test(name, async (t) => {
			const { pi, logged } = await startLogged(t);
			const fault = providerError(400, `Unknown parameter: 'prompt_cache_key' in reasoning.effort. ${quote}`);
			for (const kind of ["native", "summary"]) pi.emulator.fail(kind, fault);
			await pi.compact();
			const failed = logged("response").filter(({ status }) => status === 400);
			assert.equal(new Set(failed.map(({ half }) => half)).size, 2);
			for (const { error } of failed) {
				assert.match(error, /Unknown parameter: 'prompt_cache_key' in reasoning\.effort/);
				assert.doesNotMatch(error, /u673a/);
			}
		});
	}
});

test("a log that cannot be written costs one notice", async (t) => {
	const { pi } = await startLogged(t, {}, join("missing", "debug.log"));
	assert.ok((await pi.compact()).details.checkpoint);
	await pi.chat();
	assert.ok((await pi.compact()).details.checkpoint);
	assertNotices(pi, /PI_PROVIDER_COMPACTION_DEBUG names cannot be written/);
});
