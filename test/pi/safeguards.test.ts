import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { editsPayload } from "../support/other-extensions.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { assertRecalls, backgroundFinished, refusals, sideRequests } from "../support/requests.ts";
import { until } from "../support/until.ts";

for (const route of ["anthropic", "anthropicLogin"]) {
	test(`on ${route} a block's tool changes do not bring back a tool that was removed after what it covers`, async (t) => {
		const pi = await startPi(t, { route });
		const remove = (name) =>
			pi.session.setActiveToolsByName(pi.session.getActiveToolNames().filter((tool) => tool !== name));
		const facts = await pi.chat(2);
		remove("bash");
		facts.push(...(await pi.chat()));
		remove("edit");
		await pi.prompt();
		const { block } = (await pi.compact()).details.checkpoint.state;
		assert.deepEqual(
			block.tool_changes.map(({ tool }) => tool.name.toLowerCase()),
			["bash"],
		);

		await assertRecalls(pi, facts);
		const declared = pi.emulator.last().tools.map((name) => name.toLowerCase());
		assert.deepEqual(declared.sort(), pi.session.getActiveToolNames().sort());
	});
}

test("a checkpoint is not put into a payload that names another model than it was made for", async (t) => {
	const env = { AZURE_OPENAI_DEPLOYMENT_NAME_MAP: "gpt-6.2-sol=blue" };
	const { pi, facts } = await startCompacted(t, { route: "azure", env });
	assert.ok((await pi.prompt()).hasCheckpoint);

	// Pi reads this at every request, and no event says that it has changed.
	process.env.AZURE_OPENAI_DEPLOYMENT_NAME_MAP = "gpt-6.2-sol=green";
	await assertRecalls(pi, facts);
	const { model, hasCheckpoint } = pi.emulator.last();
	assert.deepEqual([model, hasCheckpoint], ["green", false]);

	process.env.AZURE_OPENAI_DEPLOYMENT_NAME_MAP = env.AZURE_OPENAI_DEPLOYMENT_NAME_MAP;
	assert.ok((await pi.prompt()).hasCheckpoint);
});

describe("a result that was prepared on top of a checkpoint is dropped when that checkpoint is retired", () => {
	const ways = {
		"by the user": (pi) => pi.command("retire"),
		"because the provider refused it": (pi) => {
			pi.emulator.vault.rotate();
			return pi.prompt();
		},
	};
	for (const [name, retire] of Object.entries(ways)) {
		for (const restarts of [false, true]) {
			test(`${name}${restarts ? ", also after a restart" : ""}`, async (t) => {
				const { pi, facts } = await startCompacted(t, {});
				await pi.approachThreshold();
				await backgroundFinished(pi, { since: 2 });
				assert.ok(pi.emulator.last("native").hasCheckpoint);
				await retire(pi);
				const refused = refusals(pi).length;
				if (restarts) await pi.restart();
				await pi.crossThreshold();

				assert.ok(!pi.emulator.last("native").hasCheckpoint, "the new checkpoint is made from the summary");
				await assertRecalls(pi, facts);
				assert.ok(pi.emulator.last().hasCheckpoint);
				assert.equal(refusals(pi).length, refused);
			});
		}
	}
});

for (const [tier, factor] of Object.entries({ priority: 2, flex: 0.5 })) {
	test(`on the ${tier} tier a checkpoint is priced as the turns are`, async (t) => {
		const pi = await startPi(t, { before: [editsPayload((payload) => ({ ...payload, service_tier: tier }))] });
		const echo = (event) =>
			event.response ? { ...event, response: { ...event.response, service_tier: tier } } : event;
		for (const kind of ["turn", "native", "summary"]) {
			pi.emulator.fail(kind, { rewrite: ({ events }) => ({ events: events.map(echo) }) });
		}
		await pi.chat();
		const turn = pi.branch.findLast(({ message }) => message?.role === "assistant").message.usage;
		const { nativeUsage, portableUsage } = (await pi.compact()).details;

		const listPrice = pi.session.model.cost.output / 1e6;
		const factors = [turn, nativeUsage, portableUsage].map(({ cost, output }) => cost.output / output / listPrice);
		assert.deepEqual(
			factors.map((each) => each.toFixed(3)),
			Array(3).fill(factor.toFixed(3)),
		);
	});
}

test("a cache warm-up that is sent while a reply streams is not taken for that turn's request", async (t) => {
	const warm = (api) => api.on("cache_warming_decision", () => ({ action: "warm" }));
	const models = { anthropicLogin: { promptCache: { short: 10.05 } } };
	const pi = await startPi(t, { route: "anthropicLogin", before: [warm], models });
	await pi.prompt();
	const respond = (response, finish) => {
		const warmUps = pi.emulator.all("warm-up").length;
		const end = response.end.bind(response);
		response.end = async (body) => {
			const middle = body.indexOf("event: message_delta");
			response.write(body.slice(0, middle));
			await until(() => pi.emulator.all("warm-up").length > warmUps);
			end(body.slice(middle));
		};
		finish();
	};
	pi.emulator.fail("turn", { respond }, 6);
	const facts = await pi.chat();
	assert.ok((await pi.compact()).details.checkpoint);

	// A warm-up may write a single token, and so might a compaction that was made from one.
	assert.deepEqual(
		sideRequests(pi).map(({ body }) => body.max_tokens > 1000),
		[true],
	);
	await assertRecalls(pi, facts);
});
