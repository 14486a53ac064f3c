import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";
import { checkpointItem } from "../emulator/responses.ts";
import { assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { exchange } from "../support/history.ts";
import { startPi } from "../support/pi.ts";

// Written out here, and not through src/, so that a change to the format cannot change the fixture with it.
function version1(emulator) {
	const fields = {
		baseUrl: emulator.url,
		login: "subscription",
		organization: "",
		project: "",
		account: "account-s3cret-alice",
		apiVersion: "",
		model: "gpt-5.6 and later",
		endpoint: `${emulator.url}/codex/responses`,
	};
	const digests = Object.fromEntries(
		Object.entries(fields).map(([name, value]) => [name, hash("sha256", value).slice(0, 32)]),
	);
	const items = [checkpointItem(emulator, "codex account-s3cret-alice", { memory: "PAST-1", tokens: 200 })];
	return {
		format: "pi-provider-compaction",
		version: 1,
		checkpoint: {
			protocol: "remote-v2",
			identity: { provider: "openai-codex", api: "openai-codex-responses", digests },
			model: "gpt-6.2-sol",
			tokens: 200,
			state: { items },
		},
		readFiles: [],
		modifiedFiles: [],
		tokensAfter: 2000,
		elapsedMs: 60_000,
		waitedMs: 0,
	};
}

test("a session in format version 1 replays, and its retirement record holds", async (t) => {
	const seed = (manager, emulator) => {
		exchange(manager, "PAST-1");
		manager.appendCompaction("## Goal\nPAST-1", exchange(manager, "PAST-2"), 9000, version1(emulator), true);
		manager.appendModelChange("openai-codex", "gpt-6.2-sol");
	};
	const pi = await startPi(t, { route: "codex", seed });
	assertOnCheckpoint(await pi.prompt(), ["PAST-1", "PAST-2"]);

	const record = { compactionId: pi.compactions[0].id, reason: "you asked for it" };
	pi.session.sessionManager.appendCustomEntry("pi-provider-compaction:retired", record);
	assertOnSummary(await pi.prompt(), ["PAST-1", "PAST-2"]);

	await pi.chat();
	assert.deepEqual((await pi.compact()).details.checkpoint.identity, version1(pi.emulator).checkpoint.identity);
});
