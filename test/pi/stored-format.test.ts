import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { describe, test } from "node:test";
import { checkpointItem } from "../emulator/responses.ts";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { assistant, exchange, user } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { readIn, refusals, sideRequests } from "../support/requests.ts";
import { ROUTES } from "../support/routes.ts";
import { filler } from "../support/work-tool.ts";

// All is written out here as earlier releases saved it, and not through src/, so that a change to the format cannot
// change the fixtures with it.
const SUMMARY = "## Goal\nPAST-1";

const digestsOf = (fields) =>
	Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, hash("sha256", value).slice(0, 32)]));

function responsesCheckpoint(emulator, { identity, issuer, fields }) {
	const unset = { organization: "", project: "", account: "", apiVersion: "" };
	return {
		protocol: "remote-v2",
		identity: { ...identity, digests: digestsOf({ ...unset, ...fields }) },
		model: "gpt-6.2-sol",
		tokens: 200,
		state: { items: [checkpointItem(emulator, issuer, { memory: "PAST-1", tokens: 200 })] },
	};
}

const CHECKPOINTS = {
	openai: (emulator) =>
		responsesCheckpoint(emulator, {
			identity: { provider: "openai", api: "openai-responses" },
			issuer: "openai alice",
			fields: {
				baseUrl: emulator.url,
				login: "key",
				model: "gpt-6.2-sol",
				endpoint: `${emulator.url}/openai/v1/responses`,
			},
		}),
	codex: (emulator) =>
		responsesCheckpoint(emulator, {
			identity: { provider: "openai-codex", api: "openai-codex-responses" },
			issuer: "codex account-s3cret-alice",
			fields: {
				baseUrl: emulator.url,
				login: "subscription",
				account: "account-s3cret-alice",
				model: "gpt-5.6 and later",
				endpoint: `${emulator.url}/codex/responses`,
			},
		}),
	anthropic: ({ url, vault }) => ({
		protocol: "anthropic-compaction",
		identity: {
			provider: "anthropic",
			api: "anthropic-messages",
			digests: digestsOf({ login: "key", endpoint: `${url}/anthropic/v1/messages` }),
		},
		model: "claude-opus-5-5",
		tokens: 5,
		state: {
			block: {
				type: "compaction",
				content: SUMMARY,
				signature: vault.seal("anthropic claude", { content: hash("sha1", SUMMARY), changes: "null" }),
			},
			prompt: "940007afc4d97bef6431692b358cc350",
		},
	}),
	completions: () => undefined,
};

const detailsOf = (checkpoint) => ({
	format: "pi-provider-compaction",
	version: 1,
	checkpoint,
	readFiles: [],
	modifiedFiles: [],
	tokensAfter: 2000,
	elapsedMs: 60_000,
	waitedMs: 0,
});

const recordOf = (id) => `<history-record>
An automatic record of the compacted past, not a new message from the user. These prompts may be done, and the newest may be the task in progress: start none afresh, and carry on from where the conversation stands. Rules in them hold unless a later one changes them.
<past-prompt entry="${id}">
Note PAST-1. the quick brown … [clipped; the entry has the rest]
</past-prompt>
The recall_history tool searches and reads all that was compacted, whole tool results included.
</history-record>`;

const note = (manager, kind, data) => manager.appendCustomEntry(`pi-provider-compaction:${kind}`, data);

/** Starts on a session of two exchanges. `save` appends what a release would have, given the ids of both prompts. */
function startOn(t, route, save, options) {
	const seed = (manager, emulator) => {
		const ids = { first: exchange(manager, "PAST-1"), kept: exchange(manager, "PAST-2", 4000) };
		manager.appendModelChange(ROUTES[route].provider, ROUTES[route].model);
		save(manager, { ...ids, checkpoint: CHECKPOINTS[route](emulator) });
	};
	return startPi(t, { route, seed, ...options });
}

const compactWithoutRecord = (manager, { kept, checkpoint }) =>
	manager.appendCompaction(SUMMARY, kept, 9000, detailsOf(checkpoint), true);

function compactWithRecord(manager, { first, kept, checkpoint }) {
	const details = { ...detailsOf(checkpoint), reason: "compactAt", recordBeside: checkpoint && recordOf(first) };
	manager.appendCompaction(`${SUMMARY}\n\n${recordOf(first)}`, kept, 9000, details, true);
}

function prepare(manager, { kept, checkpoint }, { provider, model }) {
	const coverage = { model: `${provider}/${model}`, leafId: manager.getLeafId(), firstKeptEntryId: kept, tokens: 600 };
	note(manager, "prepared", {
		coverage: { ...coverage, onCheckpoint: false, blockedImages: false, promptWasEdited: false },
		summary: SUMMARY,
		native: checkpoint ? { type: "checkpoint", checkpoint } : { type: "declined", notice: "never" },
		elapsedMs: 60_000,
	});
}

for (const route of Object.keys(CHECKPOINTS)) {
	const assertReplays = route === "completions" ? assertOnSummary : assertOnCheckpoint;

	describe(`on ${route}`, () => {
		test("an entry without a record replays, and the next compaction binds its checkpoint alike", async (t) => {
			const pi = await startOn(t, route, compactWithoutRecord);
			assertReplays(await pi.prompt(), ["PAST-1", "PAST-2"]);
			await pi.chat();
			const { details } = await pi.compact();
			assert.deepEqual(details.checkpoint?.identity, pi.compactions[0].details.checkpoint?.identity);
			assertReplays(await pi.prompt(), ["PAST-1", "PAST-2"]);
			assert.deepEqual(refusals(pi), []);
			assertNotices(pi);
		});

		test("a saved record is sent as it was, where it was, until its prompt is withdrawn", async (t) => {
			const pi = await startOn(t, route, compactWithRecord);
			const { id } = pi.branch.find(({ type }) => type === "message");
			const request = await pi.prompt();
			assertReplays(request, ["PAST-1", "PAST-2"]);
			const text = readIn(request);
			const [record, kept, prompt] = [recordOf(id), "Note PAST-2", "Go on."].map((part) => text.indexOf(part));
			assert.ok(record >= 0 && record < prompt);
			assert.equal(record > kept, request.hasCheckpoint, "beside a checkpoint it follows the kept messages");

			pi.session.sessionManager.appendContextEdit(id, null);
			assert.doesNotMatch(readIn(await pi.prompt()), /Note PAST-1/);
		});

		test("a prepared result is used when Pi next compacts", async (t) => {
			const pi = await startOn(t, route, (manager, saved) => prepare(manager, saved, ROUTES[route]));
			const { details } = await pi.compact();
			assert.equal(details.preparedId, pi.branch.find(({ type }) => type === "custom").id);
			assert.deepEqual(sideRequests(pi), []);
			assertReplays(await pi.prompt(), ["PAST-1", "PAST-2"]);
		});

		test("a prepared result is used before the first request, if compactAt has been reached", async (t) => {
			const save = (manager, saved) => {
				exchange(manager, "LONG-1", 120_000);
				const kept = user(manager, `Note PAST-3. ${filler(4000)}`);
				const { provider, model } = ROUTES[route];
				const usage = {
					input: 33_000,
					output: 2,
					cacheRead: 0,
					cacheWrite: 0,
					totalTokens: 33_002,
					cost: { total: 0 },
				};
				assistant(manager, "Done.", { provider, model, usage });
				prepare(manager, { ...saved, kept }, { provider, model });
			};
			const pi = await startOn(t, route, save, { settings: { compactAt: "30k" } });
			assertReplays(await pi.prompt(), ["PAST-1", "PAST-3"]);
			assert.equal(pi.compactions[0].details.reason, "compactAt");
			assert.deepEqual(sideRequests(pi), []);
		});
	});
}

test("a retired checkpoint stays retired", async (t) => {
	const pi = await startOn(t, "codex", (manager, saved) => {
		note(manager, "retired", { compactionId: compactWithoutRecord(manager, saved), reason: "you asked for it" });
	});
	assertOnSummary(await pi.prompt(), ["PAST-1", "PAST-2"]);
});

describe("an entry stays out of the next record and of a search", () => {
	const MARKS = {
		"if a mark names it": ({ first }) => ({ ids: [first] }),
		"if a later mark names no entry": () => ({}),
	};
	for (const [name, markOf] of Object.entries(MARKS)) {
		test(name, async (t) => {
			const pi = await startOn(t, "openai", (manager, saved) => {
				note(manager, "hidden", markOf(saved));
				compactWithoutRecord(manager, saved);
			});
			await pi.chat();
			const { summary } = await pi.compact();
			assert.match(summary, /Note PAST-2/, "a turn has since sent this one whole");
			assert.doesNotMatch(summary, /Note PAST-1/);
			assert.doesNotMatch(await pi.command("search PAST-1"), /Note PAST-1/);
		});
	}
});
