import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { anthropicCompaction } from "../../src/protocols/anthropic.ts";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";

const withBlock = (change) => ({
	rewrite: ({ events }) => ({
		events: events.map((event) =>
			event.content_block ? { ...event, content_block: { ...event.content_block, ...change } } : event,
		),
	}),
});
const thinkingIn = ({ body }) => JSON.stringify(body.messages).match(/"type":"thinking"/g)?.length ?? 0;

describe("no block is saved, and the call is still billed, when the reply holds", () => {
	const cases = {
		"null content": withBlock({ content: null }),
		"empty content": withBlock({ content: "" }),
		"no signature": withBlock({ signature: undefined }),
		"no block, because the summary was cut off": { answer: { text: "x", cutOff: true } },
		"no block, because the model wrote none": { answer: { text: "x" } },
	};
	for (const [name, fault] of Object.entries(cases)) {
		test(name, async (t) => {
			const pi = await startPi(t, { route: "anthropic" });
			const facts = await pi.chat();
			pi.emulator.fail("native", fault);
			const { details } = await pi.compact();

			assert.ok(details.nativeUsage.totalTokens > 0);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /no signed summary/);
			assert.equal(pi.emulator.last("summary").error, undefined);
		});
	}
});

test("a transcript quotes no thinking, which the provider would refuse", async (t) => {
	const pi = await startPi(t, { route: "anthropic" });
	const facts = await pi.chat();
	for (const kind of ["native", "summary"]) pi.emulator.fail(kind, { status: 400 });
	assert.ok((await pi.compact()).fromHook);
	assert.equal(pi.emulator.last("transcript").error, undefined);
	assertOnSummary(await pi.prompt(), facts);
});

test("usage is the sum over the iterations", async (t) => {
	const pi = await startPi(t, { route: "anthropic" });
	await pi.chat();
	const iterations = [
		{ type: "compaction", input_tokens: 10, output_tokens: 20, cache_read_input_tokens: 300 },
		{ type: "compaction", input_tokens: 1, output_tokens: 2, cache_creation_input_tokens: 40 },
	];
	const rewrite = ({ events }) => ({
		events: events.map((event) => (event.delta ? { ...event, usage: { iterations } } : event)),
	});
	pi.emulator.fail("native", { rewrite });
	const { input, output, cacheRead, cacheWrite } = (await pi.compact()).usage;
	assert.deepEqual([input, output, cacheRead, cacheWrite], [11, 22, 300, 40]);
});

test("a model without compaction is sent neither a request for a block nor a block", async (t) => {
	const pi = await startPi(t, { route: "anthropicLogin" });
	const facts = await pi.chat();
	await pi.compact();
	await pi.use("anthropicLogin", "claude-haiku-4-5");
	pi.session.setThinkingLevel("off");
	facts.push(...(await pi.chat()));
	await pi.compact();

	assertOnSummary(await pi.prompt(), facts);
	assert.equal(pi.emulator.all("native").length, 1);
	assert.deepEqual(pi.emulator.rejected(), []);
	assertNotices(pi, /gets the text summary, because claude-haiku-4-5 has no native/, /without a checkpoint/);
});

test("with message threads, the whole prefix is compacted, and leaving the thread costs one unbilled rejection", async (t) => {
	const pi = await startPi(t, { route: "anthropic" });
	const facts = await pi.chat();
	assert.equal(pi.emulator.last().body.thread.type, "continue");
	await pi.compact();
	facts.push(...(await pi.chat(3)));

	assertOnCheckpoint(pi.emulator.last(), facts);
	const rejected = pi.emulator.rejected();
	assert.deepEqual(
		rejected.map(({ error, usage }) => [/thread_unsupported/.test(error), usage]),
		[[true, undefined]],
	);
	assertNotices(pi);
});

for (const route of ["anthropic", "anthropicLogin"]) {
	test(`on ${route} kept thinking stays valid behind the block, with effort markers, also in a fork`, async (t) => {
		const pi = await startPi(t, { route });
		await pi.chat(3);
		pi.session.setThinkingLevel("high");
		await pi.work(6, 2000);
		await pi.compact();
		const next = await pi.prompt();
		assert.ok(next.body.messages.some((message) => message.output_config));
		await pi.runtime.fork(pi.branch.at(-1).id, { position: "at" });

		for (const request of [next, await pi.prompt()]) {
			assert.ok(thinkingIn(request) >= 2);
			assert.equal(request.droppedThinking, 0);
		}
	});

	test(`on ${route} a changed system prompt costs only the kept thinking, and never a refusal`, async (t) => {
		const pi = await startPi(t, { route });
		await pi.chat(2);
		pi.home.write("AGENTS.md", "A new rule.");
		await pi.session.reload();
		const facts = await pi.chat();
		await pi.compact();
		const [first, second] = [await pi.prompt(), await pi.prompt()];

		assertOnCheckpoint(second, facts);
		assert.deepEqual([thinkingIn(first), thinkingIn(second), second.droppedThinking], [0, 1, 0]);
	});

	test(`on ${route} a block that records tool changes is replayed with the tools that they refer to`, async (t) => {
		const pi = await startPi(t, { route });
		const facts = await pi.chat(2);
		const without = (name) =>
			pi.session.setActiveToolsByName(pi.session.getActiveToolNames().filter((tool) => tool !== name));
		without("bash");
		facts.push(...(await pi.chat()));
		const { block } = (await pi.compact()).details.checkpoint.state;
		assert.equal(block.tool_changes[0].type, "tool_removal");

		for (const name of ["none", "edit"]) {
			without(name);
			const next = await pi.prompt();
			assertOnCheckpoint(next, facts);
			assert.deepEqual(next.tools.map((tool) => tool.toLowerCase()).sort(), pi.session.getActiveToolNames().sort());
		}
	});
}

test("on the text fallback, thinking is sent exactly as Pi alone sends it", async (t) => {
	const pi = await startPi(t, { route: "anthropicLogin", settings: { recall: false } });
	await pi.chat();
	pi.emulator.fail("native", { status: 400 });
	const { id } = await pi.compact();
	const ours = await pi.prompt();
	await pi.restart({ alone: true });
	await pi.session.navigateTree(id);
	assert.equal((await pi.prompt()).raw, ours.raw);
});

test("a model that checks no prefix keeps its thinking behind the block, although the tools have changed", async (t) => {
	const pi = await startPi(t, { route: "anthropicLogin" });
	await pi.use("anthropicLogin", "claude-opus-4-7");
	const facts = await pi.chat();
	const before = pi.emulator.last().tools;
	await pi.compact();
	const next = await pi.prompt();

	assert.notDeepEqual(next.tools, before);
	assertOnCheckpoint(next, facts);
	assert.ok(thinkingIn(next) > 0);
});

test("a block that adds a tool is replayed, although the server has reordered the definition", async (t) => {
	const pi = await startPi(t, { route: "anthropic" });
	const facts = await pi.chat(2);
	pi.session.setActiveToolsByName([...pi.session.getActiveToolNames(), "grep"]);
	facts.push(...(await pi.chat()));
	const { block } = (await pi.compact()).details.checkpoint.state;
	assert.equal(block.tool_changes[0].type, "tool_addition");
	assertOnCheckpoint(await pi.prompt(), facts);
});

test("a block is replayed if the server has added a field to a tool, and not if a value differs", () => {
	const tool = { name: "grep", input_schema: { type: "object" } };
	const replay = (definition) => {
		const tool_changes = [{ type: "tool_addition", tool: { definition } }];
		const state = {
			block: { type: "compaction", content: "Text.", signature: "s", tool_changes },
			prompt: "",
			tools: [],
		};
		const payload = { tools: [tool], messages: [{ role: "user", content: [{ type: "text", text: "Summary." }] }] };
		return anthropicCompaction.projectReplay({ payload, state, summaryText: "Summary.", keptReplies: 0 });
	};
	assert.ok(replay({ type: "custom", ...tool }));
	assert.equal(replay({ ...tool, input_schema: { type: "object", required: ["path"] } }), undefined);
});

test("near the end of the window, a block gets more room for its output than Pi gave the turn", async (t) => {
	const pi = await startPi(t, { route: "anthropicLogin", settings: { prepareAhead: false } });
	await pi.work(44, 4000);
	await pi.compact();
	const { body } = pi.emulator.last("native");
	const turn = pi.emulator.all("turn").find((request) => request.body.messages.length === body.messages.length);
	assert.ok(body.max_tokens > turn.body.max_tokens, `${body.max_tokens} against ${turn.body.max_tokens}`);
});
