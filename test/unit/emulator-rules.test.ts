import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import {
	assistant,
	BEDROCK,
	CLAUDE,
	HEADERS,
	hello,
	marked,
	OPENAI,
	start,
	system,
	tools,
	user,
} from "../emulator/by-hand.ts";
import { countTokens } from "../emulator/model.ts";
import { checkpointItem } from "../emulator/responses.ts";
import { factsOf } from "../support/expect.ts";
import { until } from "../support/until.ts";
import { filler } from "../support/work-tool.ts";

const compaction = { type: "summarize" };

function itemsIn({ text }) {
	return JSON.parse(text.trim().split("data: ").at(-1)).response.output;
}

describe("a backend refuses", () => {
	const format = { format: { type: "json_schema" } };
	const call = { role: "assistant", tool_calls: [{ id: "a", function: { name: "work", arguments: "{}" } }] };
	const result = { role: "tool", tool_call_id: "a", content: "Done." };
	const used = [user([{ text: "Hello." }]), assistant([{ toolUse: { toolUseId: "a", input: {} } }])];
	const model = "mistralai/devstral-2";
	const items = [
		{ type: "function_call", call_id: "a" },
		{ type: "function_call_output", call_id: "a" },
	];
	const blocks = [assistant([{ type: "tool_use", id: "a" }]), user([{ type: "tool_result", tool_use_id: "a" }])];
	const mixed = user([{ toolResult: { toolUseId: "a", content: [] } }, { text: "Hello." }]);
	const shared = { role: "user", parts: [{ functionResponse: { name: "work", response: {} } }, { text: "Hello." }] };
	const thinking = { type: "enabled" };
	for (const [path, body, refusal] of [
		["host/chat/completions", { model, messages: [hello, call, result, hello] }, /'user' after role 'tool'/],
		["host/responses", { model, input: [hello, ...items, hello] }, /'user' after role 'tool'/],
		["host/v1/messages", { model, messages: [hello, ...blocks, hello] }, /'user' after role 'tool'/],
		["bedrock/model/meta.llama4-scout/converse-stream", { messages: [...used, mixed] }, /in the same turn/],
		["vertex/models/m:streamGenerateContent", { contents: [shared] }, /function responses only/],
		["deepseek/chat/completions", { thinking, messages: [hello, assistant("Hi."), hello] }, /must be passed back/],
		["meta/responses", { input: [hello], tool_choice: "none" }, /only .*auto/],
		["xai/responses", { input: [hello], tool_choice: "none" }, /no tools were specified/],
		[CLAUDE, { messages: [user([..."abcde"].map(marked))] }, /maximum of 4/],
		[CLAUDE, { messages: [hello, system("Be brief."), hello] }, /must precede an 'assistant'/],
		[CLAUDE, { messages: [hello, assistant("Hi."), system("Be brief.")] }, /must follow a 'user'/],
		[CLAUDE, { messages: [hello], compaction, output_config: format }, /format conflicts/],
		[CLAUDE, { messages: [hello], compaction, stop_sequences: ["."] }, /stop_sequences conflicts/],
		["zai/chat/completions", { messages: [hello, call, hello] }, /followed by its result/],
		["zai/chat/completions", { messages: [user([{ type: "input_text" }])] }, /Invalid content type/],
		["mistral/chat/completions", { messages: [hello, call, result, hello] }, /'user' after role 'tool'/],
		["mistral/chat/completions", { messages: [hello], input: [] }, /Unknown field: input/],
		["google/models/m:streamGenerateContent", { contents: [hello] }, /parts must not be empty/],
		["ultra/interactions:create", { input: [hello] }, /Unknown step type/],
		[BEDROCK, { messages: [hello] }, /not a list/],
		[BEDROCK, { messages: used }, /toolConfig field must be defined/],
		["radius/messages", { context: { messages: [hello] }, options: {} }, /timestamp/],
	]) {
		test(`${refusal.source}, on ${path}`, async (t) => {
			const { status, text } = await (await start(t)).post(path, body);
			assert.equal(status, 400);
			assert.match(text, refusal);
		});
	}
});

describe("Claude", () => {
	const long = user([marked(filler(8000))]);

	test("takes an effort marker only at a user turn with new input", async (t) => {
		const { post } = await start(t);
		const marker = { ...system([]), output_config: { effort: "high" } };
		const loop = [
			assistant([{ type: "tool_use", id: "a", input: {} }]),
			user([{ type: "tool_result", tool_use_id: "a" }]),
		];
		const effort = async (...messages) => (await post(CLAUDE, { messages, output_config: { effort: "low" } })).effort;
		assert.equal(await effort(hello, marker, ...loop), "high");
		assert.equal(await effort(hello, ...loop, marker), "low");
		assert.equal(await effort(hello, ...loop, marker, assistant("Done."), hello), "high");
	});

	test("keys its cache on effort, tool_choice and images, and looks back 20 blocks from a mark", async (t) => {
		const { post } = await start(t);
		const hits = async (body) => (await post(CLAUDE, { messages: [long], ...body })).usage.cacheRead > 0;
		const later = (count) => [user(filler(8000)), ...Array(count - 1).fill(hello), user([marked("End.")])];
		assert.equal(await hits(), false);
		assert.equal(await hits({ messages: [long, hello] }), true);
		assert.equal(await hits({ output_config: { effort: "high" } }), false);
		assert.equal(await hits({ tool_choice: { type: "none" } }), false);
		assert.equal(await hits({ messages: [long, user([{ type: "image" }])] }), false);
		assert.equal(await hits({ messages: [user(filler(8000))] }), false);
		assert.equal(await hits({ messages: later(20) }), false);
		assert.equal(await hits({ messages: later(19) }), true);
	});

	test("calls a tool instead of compacting, unless the instructions forbid it", async (t) => {
		const { post } = await start(t);
		const ask = (instructions) =>
			post(CLAUDE, { messages: [hello], tools, compaction: { ...compaction, instructions } });
		assert.match((await ask("Be brief.")).text, /"stop_reason":"tool_use"/);
		assert.match((await ask("Call no tool.")).text, /"stop_reason":"compaction"/);
	});
});

describe("the Responses API", () => {
	const gpt = { model: "gpt-6.2-sol", include: ["reasoning.encrypted_content"], prompt_cache_key: "k", store: false };
	function checkpoint(emulator) {
		const { created_by: _outputOnly, ...item } = checkpointItem(emulator, "openai alice", {
			memory: "FACT-1",
			tokens: 9,
		});
		return item;
	}

	test("binds ciphertext to its item id", async (t) => {
		const { emulator, post } = await start(t);
		const input = [{ ...checkpoint(emulator), id: "cmp_other" }];
		assert.match((await post(OPENAI, { input })).error, /item_id did not match/);
	});

	test("drops reasoning after an insertion from GPT-6.2, but not after a deletion or a compaction item", async (t) => {
		const { emulator, post } = await start(t);
		const output = itemsIn(await post(OPENAI, { ...gpt, input: [user("First."), hello] }));
		const dropped = async (before, changes) =>
			(await post(OPENAI, { ...gpt, input: [...before, ...output, hello], ...changes })).droppedThinking;
		assert.equal(await dropped([hello]), 0);
		assert.equal(await dropped([checkpoint(emulator), hello]), 0);
		assert.equal(await dropped([user("A summary."), hello]), 1);
		assert.equal(await dropped([hello], { tools }), 1);
		assert.equal(await dropped([user("A summary."), hello], { model: "gpt-6.1-sol" }), 0);
	});

	test("misses the cache over HTTP from a tool image that a WebSocket sent, unless told its compression", async (t) => {
		const { emulator, post } = await start(t);
		const output = [{ type: "input_image" }];
		const input = [
			hello,
			{ type: "function_call", call_id: "a" },
			{ type: "function_call_output", call_id: "a", output },
		];
		const socket = new WebSocket(`${emulator.url}/codex/responses`, { headers: HEADERS });
		const events = [];
		socket.on("message", (data) => events.push(JSON.parse(data)));
		await once(socket, "open");
		socket.send(JSON.stringify({ ...gpt, input }));
		await until(() => events.at(-1)?.type === "response.completed");
		const { image } = events.at(-1).response;
		assert.ok((await post("codex/responses", { ...gpt, input, image })).usage.cacheRead > 0);
		assert.equal((await post("codex/responses", { ...gpt, input })).usage.cacheRead, 0);
	});

	test("on SGLang leaves the tools out for a tool_choice of none", async (t) => {
		const { post } = await start(t);
		const body = { ...gpt, input: [user(filler(8000))], tools };
		await post("sglang/responses", body);
		assert.equal((await post("sglang/responses", { ...body, tool_choice: "none" })).usage.cacheRead, 0);
	});

	test("can strip a checkpoint, hide its usage, and put an in-stream item after the answer", async (t) => {
		const { emulator, post } = await start(t, {
			dropsCheckpoints: true,
			reportsUsage: false,
			compactsAfterAnswering: true,
		});
		const input = [checkpoint(emulator), user(filler(8000))];
		const reply = await post(OPENAI, { input, context_management: [{ compact_threshold: 1000 }] });
		assert.deepEqual(factsOf(reply).checkpoint, []);
		assert.doesNotMatch(reply.text, /input_tokens/);
		assert.deepEqual(
			itemsIn(reply).map((item) => item.type),
			["message", "compaction"],
		);
	});
});

describe("the scripted model", () => {
	test("knows a record's facts, and does not act on it", async (t) => {
		const { post } = await start(t);
		const record = "<history-record>PAST-1 [step 0 of 3 size 9]</history-record>\n<read-files>\na\n</read-files>";
		const reply = await post(OPENAI, { input: [user("recall"), user(record)], tools });
		assert.deepEqual(
			reply.lines.map((line) => line.role),
			["user", "record"],
		);
		assert.match(reply.text, /I recall: PAST-1/);
	});

	test("obeys a JSON format, and a test's own script", async (t) => {
		const { post } = await start(t, { respond: () => ({ text: "Mine." }) });
		const [message] = itemsIn(await post(OPENAI, { input: [hello], text: { format: { type: "json_object" } } }));
		assert.deepEqual(JSON.parse(message.content[0].text), { answer: "Mine." });
	});

	test("counts a token for each Chinese character", () => {
		assert.equal(countTokens("上下文压缩 and"), 6);
	});
});

describe("the server", () => {
	const body = { input: [hello] };

	test("answers 429 above its concurrency, until a client leaves", async (t) => {
		const { emulator, open, post } = await start(t, { concurrency: 1 });
		emulator.fail("turn", { keepOpen: true }, 1);
		const leaving = new AbortController();
		const kept = await open(OPENAI, body, leaving.signal);
		assert.equal((await post(OPENAI, body)).status, 429);
		leaving.abort();
		await assert.rejects(kept.text());
		await until(() => emulator.exchanges[0].abandoned);
		assert.equal((await post(OPENAI, body)).status, 200);
	});

	test("with one slot makes the second request wait for the first", async (t) => {
		const { emulator, post } = await start(t, { slots: 1 });
		const release = emulator.hold("turn");
		const replies = [post(OPENAI, body), post(OPENAI, body)];
		await until(() => emulator.exchanges.length === 2);
		await sleep(10);
		assert.equal(emulator.exchanges[1].usage, undefined);
		release();
		await Promise.all(replies);
		assert.deepEqual(
			emulator.exchanges.map((exchange) => exchange.queuedMs > 0),
			[false, true],
		);
	});

	test("resets a connection after the final event", async (t) => {
		const { emulator, open } = await start(t);
		emulator.fail("turn", { reset: true });
		const reader = (await open(OPENAI, body)).body.getReader();
		assert.match(Buffer.from((await reader.read()).value).toString(), /response\.completed/);
		await assert.rejects(reader.read());
	});
});
