import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { streamSimple } from "@earendil-works/pi-ai/compat";
import { assertNotices, assertOnSummary, cachedShare } from "../support/expect.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";
import { ROUTES, SUMMARY_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";
import { filler } from "../support/work-tool.ts";

/** A loop with results of which a transcript would keep half. */
const [STEPS, SIZE] = [30, 4000];
const PAGES = Array.from({ length: STEPS }, (_, step) => `PAGE-${step + 1}of${STEPS}`);
const SUMMARY_ONLY = { protocol: "summary" };

const kindsOf = (pi) => [...new Set(sideRequests(pi).map((request) => request.kind))];

function assertOurSummary(entry) {
	assert.equal(entry.details?.format, "pi-provider-compaction");
	assert.equal(entry.details.checkpoint, undefined);
	assert.match(entry.summary, /^## Goal/);
}

async function untilPrepared(pi) {
	await until(() => pi.statuses.at(-1) === "compaction ready");
}

/** Crosses the threshold, and checks that the compaction needed no further request. */
async function crossWithoutWaiting(pi) {
	await untilPrepared(pi);
	const [requests, compactions] = [sideRequests(pi).length, pi.compactions.length];
	await pi.crossThreshold();
	assert.equal(pi.compactions.length, compactions + 1);
	assert.equal(sideRequests(pi).length, requests);
	assertOurSummary(pi.compactions.at(-1));
	assert.equal(pi.statuses.at(-1), "history: summary");
}

/** Checks that the summary request is a turn's request plus an instruction, and returns that turn. */
function assertExtendsTurn(pi) {
	const summary = pi.emulator.last("summary");
	const conversation = ({ lines }) => lines.filter((line) => line.role !== "system");
	const prefix = conversation(summary).slice(0, -1);
	// Some APIs need a reply between a tool result and the instruction.
	if (prefix.at(-1).role === "assistant") prefix.pop();
	const turn = pi.emulator
		.all("turn")
		.findLast((turn) => JSON.stringify(conversation(turn)) === JSON.stringify(prefix));
	assert.ok(turn, "a turn sent the same conversation");

	const varies = /^(messages|contents|input|max_?(output_?|completion_)?tokens)$/i;
	const rest = ({ path, body, headers: { "content-length": _length, "amz-sdk-invocation-id": _id, ...headers } }) =>
		JSON.parse(JSON.stringify({ path, headers, body }, (key, value) => (varies.test(key) ? undefined : value)));
	assert.deepEqual(rest(summary), rest(turn));
	assert.ok(cachedShare(summary) > 0.9, `only ${cachedShare(summary)} was read from the cache`);
	return turn;
}

for (const route of [...SUMMARY_ROUTES, "alternating"]) {
	describe(route, () => {
		test("a summary of a tool loop is ready when Pi asks, and so is the next, with every fact", async (t) => {
			const pi = await startPi(t, { route });
			await pi.workUpToThreshold(STEPS, SIZE);
			await crossWithoutWaiting(pi);
			assert.equal(assertExtendsTurn(pi).lines.at(-1).role, "tool");
			assertOnSummary(await pi.prompt(), PAGES);

			await pi.workUpToThreshold(20, SIZE);
			await crossWithoutWaiting(pi);
			assertExtendsTurn(pi);
			assertOnSummary(await pi.prompt(), PAGES);
			assert.deepEqual(
				sideRequests(pi).map((request) => request.kind),
				["summary", "summary"],
			);
			assert.deepEqual(pi.emulator.rejected(), []);
			assertNotices(pi);
		});

		test("a summary of a chat is ready when Pi asks", async (t) => {
			const pi = await startPi(t, { route, window: 30_000 });
			const facts = await pi.chat(20);
			await pi.prompt(filler(16_000));
			await crossWithoutWaiting(pi);
			assert.equal(assertExtendsTurn(pi).lines.findLast((line) => line.role !== "system").role, "user");
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi);
		});

		test("/compact reads the cache, passes its instructions on, and costs no more than Pi's", async (t) => {
			const { alone, ours, pi } = await besidePi(t, { route }, async (pi) => {
				await pi.work(20, SIZE);
				await pi.chat(3);
				return pi.compact("Keep the WISH-1.");
			});
			assertOurSummary(ours);
			assertExtendsTurn(pi);
			assert.match(pi.emulator.last("summary").lines.findLast((line) => line.role === "user").text, /WISH-1/);
			assert.deepEqual(kindsOf(pi), ["summary"]);
			assert.ok(ours.usage.cost.total <= alone.usage.cost.total);
			assertNotices(pi);
		});

		test("once the cache has gone cold, the transcript is sent", async (t) => {
			const pi = await startPi(t, { route });
			await pi.work(12, SIZE);
			const facts = await pi.chat();
			t.mock.timers.enable({ apis: ["Date"], now: Date.now() + 2 * 3_600_000 });
			assertOurSummary(await pi.compact());
			assert.deepEqual(kindsOf(pi), ["transcript"]);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi);
		});

		test("before the first compaction, every turn is sent exactly as Pi alone sends it", async (t) => {
			const { alone, ours, pi } = await besidePi(t, { route }, async (pi) => {
				await pi.workUpToThreshold(STEPS, SIZE);
				await pi.prompt();
				const unique = /\bc[0-9a-f]{8}\b|toolu_[\w-]+|"signature":"\w+"|"(timestamp|\w+Ms)":[\d.]+/g;
				const general = (raw) =>
					raw.replaceAll(pi.home.root, "").replaceAll(pi.session.sessionId, "").replace(unique, "");
				return pi.emulator.all("turn").map(({ raw }) => general(raw));
			});
			await untilPrepared(pi);
			assert.equal(ours.length, alone.length);
			assert.equal(
				ours.findIndex((raw, index) => raw !== alone[index]),
				-1,
			);
		});

		test("check passes, and the ledger names the summary and what it cost", async (t) => {
			const pi = await startPi(t, { route });
			const report = await pi.command("check");
			assert.match(report, /Protocol +summary/);
			assert.match(report, /Recall +passed/);
			assert.doesNotMatch(report, /failed|127\.0\.0\.1|s3cret/);

			await pi.chat(12);
			await pi.compact();
			const status = await pi.command("ledger");
			assert.match(status, /Protocol +summary/);
			assert.match(status, /Next request +the text summary/);
			assert.match(status, /with 9\d% of input from the cache/);
		});
	});
}

describe("a JSON format that an extension sets on turns is not inherited", () => {
	const schema = { type: "object" };
	const gemini = ({ config }) => ({ config: { ...config, responseMimeType: "application/json" } });
	const formats = {
		completions: () => ({ response_format: { type: "json_object" } }),
		google: gemini,
		vertex: gemini,
		interactions: () => ({ response_format: { type: "text", mime_type: "application/json" } }),
		bedrock: () => ({
			outputConfig: {
				textFormat: { type: "json_schema", structure: { jsonSchema: { schema: JSON.stringify(schema) } } },
			},
		}),
		mistral: () => ({ responseFormat: { type: "json_object" } }),
		openrouterClaude: ({ output_config }) => ({
			output_config: { ...output_config, format: { type: "json_schema", schema } },
		}),
	};
	for (const [route, format] of Object.entries(formats)) {
		test(`on ${route}`, async (t) => {
			const formatter = (api) =>
				api.on("before_provider_request", ({ payload }) => ({ ...payload, ...format(payload) }));
			const pi = await startPi(t, { route, after: [formatter] });
			const facts = await pi.chat(12);
			assert.match(JSON.parse(pi.session.getLastAssistantText()).answer, /^Done/);
			assertOurSummary(await pi.compact());
			assert.deepEqual(
				sideRequests(pi)
					.filter(({ raw }) => /json_object|json_schema|application\/json/.test(raw))
					.map(({ kind }) => kind),
				[],
			);
			assertOnSummary(await pi.prompt(), facts);
			// Claude's cache is keyed on the format too.
			assertNotices(pi, ...(["bedrock", "openrouterClaude"].includes(route) ? [/missed the prompt cache/] : []));
		});
	}
});

describe("with results so long that the transcript is cheaper than the cache", () => {
	for (const [name, options, kinds] of [
		["cerebras sends the transcript", { route: "cerebras" }, ["transcript"]],
		["xAI sends it when it makes no checkpoint", { route: "xai", settings: SUMMARY_ONLY }, ["transcript"]],
		["xAI reads the cache beside a checkpoint", { route: "xai" }, ["native", "summary"]],
		["a plan with no prices reads the cache", { route: "interactions" }, ["summary"]],
	]) {
		test(name, async (t) => {
			const pi = await startPi(t, { ...options, window: 120_000 });
			await pi.work(6, 40_000);
			await pi.chat(3);
			assert.equal((await pi.compact()).details?.format, "pi-provider-compaction");
			assert.deepEqual(kindsOf(pi).sort(), kinds);
			assertNotices(pi);
		});
	}
});

test("a provider whose turns never hit a cache gets the transcript, in the background", async (t) => {
	const pi = await startPi(t, { route: "completions", emulator: { caches: false } });
	await pi.workUpToThreshold(STEPS, SIZE);
	await crossWithoutWaiting(pi);
	assert.deepEqual(kindsOf(pi), ["transcript"]);
});

for (const route of ["openai", "codex", "azure", "gateway", "anthropic", "anthropicLogin"]) {
	test(`"protocol": "summary" on ${route} prepares a cached summary and no checkpoint`, async (t) => {
		const pi = await startPi(t, { route, settings: SUMMARY_ONLY });
		await pi.workUpToThreshold(STEPS, SIZE);
		await crossWithoutWaiting(pi);
		assert.deepEqual(kindsOf(pi), ["summary"]);
		assert.ok(cachedShare(pi.emulator.last("summary")) > 0.9);
		assertOnSummary(await pi.prompt(), PAGES);
		assertNotices(pi);
	});
}

describe("the transcript is prepared in the background for", () => {
	const { provider, model } = ROUTES.completions;

	async function assertPreparesTranscript(t, extension) {
		const pi = await startPi(t, { before: [extension] });
		await pi.session.setModel(pi.session.modelRuntime.getModel("own", "own-1"));
		await pi.workUpToThreshold(STEPS, SIZE);
		await crossWithoutWaiting(pi);
		assert.deepEqual(kindsOf(pi), ["transcript"]);
		assertOnSummary(await pi.prompt(), ["TASK-1"]);
		assertNotices(pi);
	}

	test("an API that an extension defines", (t) =>
		assertPreparesTranscript(t, (api) => {
			api.on("session_start", (_event, { modelRegistry }) => {
				const inner = modelRegistry.find(provider, model);
				// The payload that it shows is in a shape of its own.
				const sealed = (options) => async (payload, shownModel) =>
					JSON.parse(
						(await options.onPayload?.({ sealed: JSON.stringify(payload) }, shownModel))?.sealed ??
							JSON.stringify(payload),
					);
				api.registerProvider("own", {
					api: "own-api",
					baseUrl: inner.baseUrl,
					apiKey: "sk-own-s3cret",
					models: [{ ...inner, id: "own-1", api: "own-api" }],
					streamSimple: (own, context, options) =>
						streamSimple({ ...own, api: inner.api }, context, { ...options, onPayload: sealed(options) }),
				});
			});
		}));

	test("a virtual model", (t) =>
		assertPreparesTranscript(t, (api) =>
			api.registerVirtualModel({
				provider: "own",
				id: "own-1",
				name: "Router",
				route: (_request, ctx) => ({ model: ctx.modelRegistry.find(provider, model), thinkingLevel: "low" }),
			}),
		));
});

describe("a local server with one slot", () => {
	const options = { route: "local", emulator: { slots: 1 } };

	test("gets nothing ahead of a turn, and a cached summary when Pi asks", async (t) => {
		const pi = await startPi(t, options);
		await pi.workUpToThreshold(STEPS, SIZE);
		await pi.prompt();
		assert.deepEqual(kindsOf(pi), []);
		await pi.crossThreshold();
		assertOurSummary(pi.compactions[0]);
		assertExtendsTurn(pi);
		assertOnSummary(await pi.prompt(), PAGES);
		assert.ok(pi.emulator.exchanges.every((exchange) => exchange.queuedMs === 0));
		assertNotices(pi);
	});

	test("prepares ahead when the user asks for it", async (t) => {
		const pi = await startPi(t, { ...options, settings: { prepareAhead: true } });
		await pi.workUpToThreshold(STEPS, SIZE);
		await crossWithoutWaiting(pi);
		assertExtendsTurn(pi);
		assertOnSummary(await pi.prompt(), PAGES);
	});
});
