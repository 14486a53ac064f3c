import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { MAIN_ROUTES, ROUTES } from "../support/routes.ts";

const [SOL, LUNA] = ["gpt-6.2-sol", "gpt-6-luna"];
const modelsOf = (pi, ...kinds) => pi.emulator.all(...kinds).map((exchange) => exchange.model);

for (const route of MAIN_ROUTES) {
	test(`on ${route} compactionModel writes the summary, and the checkpoint if the session can read it`, async (t) => {
		const { provider } = ROUTES[route];
		const prepare = (home) =>
			home.edit("models.json", ({ providers }) => providers.gateway.models.push({ id: LUNA, contextWindow: 60_000 }));
		const compactionModel = route === "openai" ? `${provider}/${LUNA}` : LUNA;
		const pi = await startPi(t, { route, prepare, settings: { compactionModel } });
		const facts = [];
		for (let round = 0; round < 2; round++) {
			facts.push(...(await pi.chat()));
			await pi.compact();
			assertOnCheckpoint(await pi.prompt(), facts);
		}
		assert.deepEqual(modelsOf(pi, "summary", "transcript"), [LUNA, LUNA]);
		assert.deepEqual(modelsOf(pi, "native"), route === "codex" ? [LUNA, LUNA] : [SOL, SOL]);
		assert.equal(pi.session.model.id, SOL);
		assertNotices(pi);
	});
}

for (const [compactionModel, warning] of [
	["gpt-9", /is not known \(try "pi update --models"\)/],
	[`openai/${LUNA}`, /is on another provider, API or endpoint/],
	[LUNA, /has too small a window/],
]) {
	test(`a compactionModel that ${warning.source} gives way to the session's model`, async (t) => {
		const shrink = ({ providers }) =>
			Object.assign(providers["openai-codex"].modelOverrides, { [LUNA]: { contextWindow: 2000 } });
		const prepare = (home) => home.edit("models.json", shrink);
		const pi = await startPi(t, { route: "codex", prepare, settings: { compactionModel } });
		await pi.chat();
		assert.ok((await pi.compact()).details.checkpoint);
		assert.deepEqual(modelsOf(pi, "native", "summary"), [SOL, SOL]);
		assertNotices(pi, warning);
	});
}

describe("pi-compactor's override", () => {
	const FILE = "compaction-policy.json";
	const policy = { models: ["other/other-1"] };
	const inProject = (home, content) => home.write(join(home.cwd, ".pi", FILE), content);
	const trust = (home) => new ProjectTrustStore(home.agentDir).set(home.cwd, true);
	const answers = (hasOverride) => (api) =>
		api.events.on("pi-compactor:resolve-model-policy", ({ respond }) => respond(hasOverride));
	const cases = [
		...MAIN_ROUTES.map((route) => [
			`the agent's file, on ${route}`,
			{ route, prepare: (home) => home.write(FILE, policy) },
			/agent.compaction-policy.json names a compaction model/,
		]),
		[
			"a trusted project's file",
			{ prepare: (home) => [inProject(home, policy), trust(home)] },
			/project.\.pi.compaction-policy/,
		],
		["pi-compactor's own answer", { after: [answers(true)] }, /pi-compactor names a compaction model/],
		["an untrusted project's file", { prepare: (home) => inProject(home, policy) }],
		[
			"an empty list in a trusted project, over the agent's file",
			{ prepare: (home) => [home.write(FILE, policy), inProject(home, { models: [] }), trust(home)] },
		],
		["a file that pi-compactor overrules", { prepare: (home) => home.write(FILE, policy), after: [answers(false)] }],
	];
	for (const [name, options, source] of cases) {
		test(`${source ? "holds" : "does not hold"} for ${name}`, async (t) => {
			const pi = await startPi(t, options);
			const facts = [];
			for (let round = 0; round < 2; round++) {
				facts.push(...(await pi.chat()));
				assert.equal((await pi.compact()).fromHook, !source);
			}
			assert.equal(pi.emulator.all("native").length, source ? 0 : 2);
			(source ? assertOnSummary : assertOnCheckpoint)(await pi.prompt(), facts);
			assertNotices(pi, ...(source ? [source] : []));
		});
	}
});

for (const [route, compactionModel] of [
	["codex", LUNA],
	["openai", LUNA],
	["anthropic", "claude-haiku-4-5"],
	["completions", "glm-5.3-flash"],
	["google", "gemini-2.5-flash"],
]) {
	test(`on ${route} compactionModel reads every tool result in full, as the model got it`, async (t) => {
		const redactor = (api) =>
			api.on("before_provider_request", ({ payload }) => {
				const text = JSON.stringify(payload).replaceAll("PAGE-2of6", "[redacted]");
				return { ...JSON.parse(text), ...(payload.config && { config: payload.config }) };
			});
		const pi = await startPi(t, { route, after: [redactor], settings: { compactionModel, protocol: "summary" } });
		await pi.work(6, 12_000);
		const { summary } = await pi.compact();

		assert.deepEqual(modelsOf(pi, "summary", "transcript"), [compactionModel]);
		assert.match(summary, /TASK-1 PAGE-1of6 PAGE-3of6 PAGE-4of6 /);
		assert.doesNotMatch(pi.emulator.last("transcript").raw, /PAGE-2of6|chain of thought/);
		assertNotices(pi);
	});
}
