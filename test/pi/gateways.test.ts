import assert from "node:assert/strict";
import { describe, test } from "node:test";
import installed from "../../src/index.ts";
import { FORMATS, foreignSession } from "../support/foreign-formats.ts";
import { besidePi, startCompacted, startPi } from "../support/pi.ts";
import { assertRecalls, carriesSummary, readIn, refusals, sideRequests } from "../support/requests.ts";
import { workTool } from "../support/work-tool.ts";

/** The facts are in tool results, so no prompt that is kept in clear holds them. */
const tool = workTool(undefined, (progress, text) => `${progress} STEP-${/\d+/.exec(progress)} ${text}`);
const STEPS = ["STEP-1", "STEP-2", "STEP-3", "STEP-4"];

async function workAndCompact(pi) {
	await pi.work(8, 4000);
	await pi.compact();
}

describe("a gateway that drops the checkpoint and answers as usual loses nothing that Pi would keep", () => {
	for (const protocol of ["responses-compact", "remote-v2"]) {
		test(`with ${protocol}, also after a restart and the next compaction`, async (t) => {
			const { pi } = await besidePi(t, { route: "gateway", tool, settings: { protocol } }, async (pi) => {
				await workAndCompact(pi);
				pi.emulator.dropsCheckpoints = true;
				await assertRecalls(pi, STEPS);
				await pi.restart();
				await pi.chat();
				await pi.compact();
				await assertRecalls(pi, STEPS);
			});
			assert.ok(pi.compactions[0].details.checkpoint);
		});
	}
});

test("on a gateway the summary comes straight after the saved window", async (t) => {
	const { pi } = await startCompacted(t, { route: "gateway" });
	const { input } = (await pi.prompt()).body;
	const after = input[input.findIndex(({ type }) => type === "compaction") + 1];
	assert.ok(after.content[0].text.includes(pi.compactions[0].summary.slice(0, 40)));
});

describe("a vendor's provider whose URL leads to a gateway that drops checkpoints", () => {
	// As installed, the extension knows only the vendors' real domains.
	const options = { tool, extension: installed };

	for (const route of ["openai", "codex", "azure", "xai", "copilot", "chatgpt", "anthropic", "anthropicLogin"]) {
		test(`on ${route} loses nothing, from the first turn on`, async (t) => {
			const { pi } = await besidePi(t, { ...options, route }, async (pi) => {
				await workAndCompact(pi);
				pi.emulator.dropsCheckpoints = true;
				await assertRecalls(pi, STEPS);
			});
			assert.ok(carriesSummary(pi.emulator.last()));
			assert.equal(pi.emulator.last().hasCheckpoint, !route.startsWith("anthropic"));
			assert.deepEqual(pi.notices, []);
		});
	}

	test("is not sent a block of Claude's that was saved earlier, unless the user names the protocol", async (t) => {
		const pi = await startPi(t, { tool, route: "anthropic" });
		await workAndCompact(pi);
		await pi.restart({ extension: installed });
		assert.ok(!(await pi.prompt()).hasCheckpoint);
		await pi.restart({
			between: () => pi.home.write("pi-provider-compaction.json", { protocol: "anthropic-compaction" }),
		});
		assert.ok((await pi.prompt()).hasCheckpoint);
	});
});

test("off Anthropic's own provider, a block goes only to the model that made it", async (t) => {
	const prepare = (home) =>
		home.edit("models.json", ({ providers: { other } }) => other.models.push({ ...other.models[0], id: "other-2" }));
	const settings = { providers: { other: { protocol: "anthropic-compaction" } } };
	const { pi, facts } = await startCompacted(t, { route: "other", prepare, settings });
	assert.ok((await pi.prompt()).hasCheckpoint);

	await pi.use("other", "other-2");
	await assertRecalls(pi, facts);
	assert.ok(!pi.emulator.last().hasCheckpoint && carriesSummary(pi.emulator.last()));
	await pi.use("other");
	assert.ok((await pi.prompt()).hasCheckpoint);
});

describe("Copilot", () => {
	const MODELS = { "gpt-6.2-sol": true, "grok-4.7": false, "mai-code-2": false, "claude-opus-5.5": false };
	for (const [model, getsTrigger] of Object.entries(MODELS)) {
		test(`${model} gets ${getsTrigger ? "the" : "no"} trigger, and no compaction counts as the user's request`, async (t) => {
			const pi = await startPi(t, { route: "copilot" });
			await pi.use("copilot", model);
			for (const restarts of [false, true]) {
				await pi.chat();
				if (restarts) await pi.restart();
				assert.ok((await pi.compact()).fromHook);
			}
			assert.equal(pi.emulator.last().headers["x-initiator"], "user");
			assert.deepEqual(
				sideRequests(pi).map(({ kind, headers }) => `${kind} ${headers["x-initiator"]}`),
				sideRequests(pi).map(({ kind }) => `${kind} agent`),
			);
			assert.equal(pi.emulator.all("native").length, getsTrigger ? 2 : 0);
		});
	}
});

test("a kind of checkpoint that Codex reads but cannot make is replayed there", async (t) => {
	const format = { ...FORMATS["nijaru 1"], route: "codex" };
	const { options, facts } = foreignSession(format);
	const pi = await startPi(t, options);
	await assertRecalls(pi, facts);
	assert.ok(pi.emulator.last().hasCheckpoint);
	assert.ok(!readIn(pi.emulator.last()).includes(format.placeholder));
	assert.deepEqual(sideRequests(pi), []);

	await pi.chat();
	assert.equal((await pi.compact()).details.checkpoint.protocol, "remote-v2");
	await assertRecalls(pi, facts);
	assert.deepEqual(refusals(pi), []);
});
