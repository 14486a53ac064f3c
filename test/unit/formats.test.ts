import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { appenderFor } from "../../src/protocols/formats.ts";
import { remoteV2 } from "../../src/protocols/remote-v2.ts";
import { assistant, CLAUDE, hello, OPENAI, start, system, user } from "../emulator/by-hand.ts";

const INSTRUCTION = "This message is automatic and is not from the user.";

const append = (api, id, payload, adapter) =>
	appenderFor({ api, id }, adapter).append({ model: id, ...payload }, INSTRUCTION, { modelId: id });

describe("on Claude the instruction goes", () => {
	const marker = { ...system([]), output_config: { effort: "high" } };
	const notice = system([{ type: "text", text: "Be brief." }]);
	for (const [name, trailing, position] of [
		["last, if no system message ends the request", [], 1],
		["behind an effort marker", [marker], 2],
		["before a system message with content", [notice], 1],
		["before one whose content is a string", [system("Be brief.")], 1],
		["before a marker and a system message with content", [marker, notice], 1],
	]) {
		test(name, async (t) => {
			const body = append("anthropic-messages", "claude-opus-5-5", { messages: [hello, ...trailing] });
			const added = user([{ type: "text", text: INSTRUCTION }]);
			assert.deepEqual(body.messages, [hello, ...trailing].toSpliced(position, 0, added));
			assert.equal((await (await start(t)).post(CLAUDE, body)).error, undefined);
		});
	}
});

describe("the instruction is accepted behind a tool result", () => {
	const mistral = "mistralai/devstral-2";
	const call = { role: "assistant", tool_calls: [{ id: "a", function: { name: "work", arguments: "{}" } }] };
	const chat = (reply) => ({ messages: [hello, reply, { role: "tool", tool_call_id: "a", content: "Done." }] });
	const input = [hello, { type: "function_call", call_id: "a" }, { type: "function_call_output", call_id: "a" }];
	const blocks = [
		assistant([{ type: "tool_use", id: "a", input: {} }]),
		user([{ type: "tool_result", tool_use_id: "a" }]),
	];
	const converse = {
		toolConfig: { tools: [] },
		messages: [
			user([{ text: "Hello." }]),
			assistant([{ toolUse: { toolUseId: "a", input: {} } }]),
			user([{ toolResult: { toolUseId: "a", content: [] } }]),
		],
	};
	const messages = [
		hello,
		assistant([{ type: "toolCall", id: "a", arguments: {} }]),
		{ role: "toolResult", toolCallId: "a", content: [] },
	].map((message) => ({ ...message, timestamp: 0 }));
	const thinking = { ...chat({ ...call, reasoning_content: "Hm." }), thinking: { type: "enabled" } };

	for (const [name, path, api, id, payload, adapter] of [
		["by Mistral on Chat Completions", "host/chat/completions", "openai-completions", mistral, chat(call)],
		["by Mistral under another name", "alternating/chat/completions", "openai-completions", "coder", chat(call)],
		["by Mistral on Responses", OPENAI, "openai-responses", mistral, { input }],
		["by Mistral on Responses, with an adapter", OPENAI, "openai-responses", mistral, { input }, remoteV2],
		["by Mistral on Messages", CLAUDE, "anthropic-messages", mistral, { messages: [hello, ...blocks] }],
		["by Mistral on Pi's own API", "radius/messages", "pi-messages", mistral, { context: { messages }, options: {} }],
		["by Llama 4 on Bedrock", "bedrock/model/llama4/converse-stream", "bedrock-converse-stream", "llama4", converse],
		["by DeepSeek while it thinks", "deepseek/chat/completions", "openai-completions", "deepseek-v4", thinking],
	]) {
		test(name, async (t) => {
			const { error, kind } = await (await start(t)).post(path, append(api, id, payload, adapter));
			assert.deepEqual([error, kind], [undefined, "summary"]);
		});
	}
});
