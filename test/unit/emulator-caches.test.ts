import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assistant, CLAUDE, hello, marked, OPENAI, start, system, tools, user } from "../emulator/by-hand.ts";
import { filler } from "../support/work-tool.ts";

const MINUTE_MS = 60_000;
const LONG = filler(20_000);
const CHAT = "host/chat/completions";

const gpt = (model, more) => ({ model, prompt_cache_key: "k", input: [user(LONG)], ...more });
const claude = (ttl) => ({ messages: [user([{ ...marked(LONG), cache_control: { type: "ephemeral", ttl } }])] });
const chat = { messages: [user(LONG)] };
const eventsIn = ({ text }) => [...text.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json));

describe("a prompt stays cached, from its last use, for", () => {
	for (const [minutes, path, body, behaviour] of [
		[5, CLAUDE, claude()],
		[60, CLAUDE, claude("1h")],
		[30, OPENAI, gpt("gpt-5.6")],
		[720, OPENAI, gpt("gpt-6.2-sol", { prompt_cache_options: { ttl: "12h" } })],
		[1440, OPENAI, gpt("gpt-5.5")],
		[5, OPENAI, gpt("gpt-5.4", { prompt_cache_retention: "in_memory" })],
		[5, "xai/responses", gpt("grok-4.7")],
		[5, "google/models/m:streamGenerateContent", { contents: [{ role: "user", parts: [{ text: LONG }] }] }],
		[5, "moonshot/chat/completions", chat],
		[60, "moonshot/chat/completions", { ...chat, prompt_cache_options: { ttl: "1h" } }],
		[120, "groq/chat/completions", chat],
		[360, "deepseek/chat/completions", chat],
		[1, CHAT, chat, { cacheLifetimeMs: MINUTE_MS }],
	]) {
		test(`${minutes} minutes on ${path}`, async (t) => {
			t.mock.timers.enable({ apis: ["Date"] });
			const { post } = await start(t, behaviour);
			const hits = [];
			for (const pauseMs of [0, minutes * MINUTE_MS - 1, minutes * MINUTE_MS - 1, minutes * MINUTE_MS]) {
				t.mock.timers.tick(pauseMs);
				hits.push((await post(path, body)).usage.cacheRead > 0);
			}
			assert.deepEqual(hits, [false, true, true, false]);
		});
	}
});

describe("Claude's entry for an earlier turn", () => {
	const earlier = { messages: [user([marked(LONG)])] };
	const later = { messages: [user(LONG), assistant("Hi."), user([marked("Go on.")])] };
	for (const [name, steps, isHit] of [
		["is never written by a later one", [[later, 0]], false],
		[
			"is kept warm by a later one",
			[
				[earlier, 4],
				[later, 4],
			],
			true,
		],
		[
			"is not brought back by a later one",
			[
				[earlier, 6],
				[later, 0],
			],
			false,
		],
	]) {
		test(name, async (t) => {
			t.mock.timers.enable({ apis: ["Date"] });
			const { post } = await start(t);
			for (const [body, minutes] of steps) await post(CLAUDE, body).then(() => t.mock.timers.tick(minutes * MINUTE_MS));
			assert.equal((await post(CLAUDE, earlier)).usage.cacheRead > 0, isHit);
		});
	}
});

describe("a user message added to a tool loop", () => {
	const loops = {
		[OPENAI]: {
			field: "input",
			prompt: user(LONG),
			step: [
				{ type: "reasoning", id: "rs_1" },
				{ type: "function_call", call_id: "a" },
				{ type: "function_call_output", call_id: "a", output: LONG },
			],
		},
		[CLAUDE]: {
			field: "messages",
			prompt: user([marked(LONG)]),
			step: [
				assistant([{ type: "thinking" }, { type: "tool_use", id: "a", input: {} }]),
				user([{ type: "tool_result", tool_use_id: "a", content: LONG, cache_control: { type: "ephemeral" } }]),
			],
		},
		[CHAT]: {
			field: "messages",
			prompt: user(LONG),
			step: [
				{ role: "assistant", tool_calls: [{ id: "a", function: { name: "work", arguments: "{}" } }] },
				{ role: "tool", tool_call_id: "a", content: LONG },
			],
		},
	};
	for (const [path, model, misses, more] of [
		[OPENAI, "gpt-5.5", true],
		[OPENAI, "gpt-5.4", false, { reasoning: { context: "all_turns" } }],
		[OPENAI, "gpt-5.6", false],
		[CLAUDE, "claude-haiku-4-5", true],
		[CLAUDE, "claude-sonnet-4-5", true],
		[CLAUDE, "claude-sonnet-4-6", false],
		[CHAT, "qwen3.6-27b", true],
		[CHAT, "qwen3.6-plus", false, { chat_template_kwargs: { preserve_thinking: true } }],
		[CHAT, "glm-4.5-air", true],
		[CHAT, "nemotron-3-ultra-550b-a55b", true],
		[CHAT, "MiniMax-M2.7", true],
		[CHAT, "glm-5.3", false],
	]) {
		test(`${misses ? "misses from the last prompt" : "hits in full"} on ${model}`, async (t) => {
			const { post } = await start(t);
			const { field, prompt, step } = loops[path];
			const key = path === OPENAI && { prompt_cache_key: "k" };
			const send = (...items) => post(path, { model, ...key, ...more, [field]: items });
			await send(prompt);
			await send(prompt, ...step);
			const { usage } = await send(prompt, ...step, hello);
			assert.equal(Math.round(usage.cacheRead / 5000), misses ? 1 : 2);
		});
	}
});

test("a gateway that never caches reports neither a read nor a write", async (t) => {
	const { post } = await start(t, { caches: false });
	for (const [path, body] of [
		[OPENAI, gpt("gpt-6.2-sol")],
		[CLAUDE, claude()],
		[CHAT, chat],
	]) {
		await post(path, body);
		const { input, cacheRead, cacheWrite } = (await post(path, body)).usage;
		assert.deepEqual([input >= 5000, cacheRead, cacheWrite], [true, 0, 0]);
	}
});

test("Claude checks the prefix of thinking from 5.1 on", async (t) => {
	const { post } = await start(t);
	const messages = [hello, assistant([{ type: "thinking", signature: "of another prefix" }]), hello];
	const statuses = [];
	for (const name of ["opus-4-8", "opus-5", "sonnet-5", "fable-5-1", "opus-5.5", "haiku-5-5"]) {
		statuses.push((await post(CLAUDE, { model: `claude-${name}`, messages })).status);
	}
	assert.deepEqual(statuses, [200, 200, 200, 400, 400, 400]);
});

test("Claude returns a block's tool changes with their keys in another order", async (t) => {
	const { post } = await start(t);
	const change = { type: "tool_addition", tool: { definition: { name: "more", description: "More." } } };
	const compaction = { type: "summarize", instructions: "Call no tool." };
	const events = eventsIn(await post(CLAUDE, { messages: [hello, system([change])], tools, compaction }));
	const [returned] = events.find((event) => event.content_block).content_block.tool_changes;
	assert.deepEqual(returned, change);
	assert.notEqual(JSON.stringify(returned.tool), JSON.stringify(change.tool));
});

test("a body above the limit gets a 413", async (t) => {
	const { post } = await start(t, { maxBodyBytes: 1000 });
	assert.equal((await post(CLAUDE, { messages: [hello] })).status, 200);
	const { status, text } = await post(CLAUDE, claude());
	assert.equal(status, 413);
	assert.match(text, /request_too_large/);
});

test("the size of a summary can depend on the request", async (t) => {
	const { post } = await start(t, { sizes: { summary: ({ kind }) => (kind === "summary" ? 600 : 150) } });
	const ours = await post(OPENAI, { input: [user("This message is automatic and is not from the user.")] });
	const pis = await post(OPENAI, { input: [system("You are a context summarization assistant."), hello] });
	assert.deepEqual([ours.usage.output, pis.usage.output], [600, 150]);
});
