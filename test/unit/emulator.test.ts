import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Emulator } from "../emulator/index.ts";
import { checkpointItem } from "../emulator/responses.ts";
import { filler } from "../support/work-tool.ts";

// Every other test rests on the emulator refusing what a provider refuses.
const emulator = await Emulator.start();
after(() => emulator.close());

const user = { role: "user", content: "Hello." };
const trigger = { type: "compaction_trigger" };
const asOutput = checkpointItem(emulator, "openai alice", { memory: "FACT-1", tokens: 1 });
const { created_by: _outputOnly, ...sealed } = asOutput;
const block = { type: "compaction", content: "Text.", signature: "forged" };
const beta = { "anthropic-beta": "compact-2026-09-04" };

async function post(path, body, headers = {}) {
	const base = path.includes("messages")
		? { max_tokens: 99 }
		: path.endsWith("compact")
			? {}
			: { store: false, stream: true };
	const response = await fetch(`${emulator.url}/${path}`, {
		method: "POST",
		headers: { authorization: "Bearer sk-alice-1", ...headers },
		body: JSON.stringify({ model: "m", ...base, ...body }),
	});
	return `${response.status} ${await response.text()}`;
}

for (const [path, body, refusal, headers] of [
	["openai/responses", { input: [trigger, user] }, /must be the final input item/],
	["openai/responses", { input: [user, trigger], max_output_tokens: 999 }, /at least 20000/],
	["openai/responses", { input: [{ type: "function_call_output", call_id: "a", output: "" }] }, /No tool call found/],
	["openai/responses", { input: [{ type: "function_call", call_id: "a".repeat(65) }] }, /string too long/],
	["openai/responses", { input: [asOutput] }, /Unknown parameter: 'input\[0\].created_by'/],
	["openai/responses", { input: [sealed] }, /invalid_encrypted_content/, { authorization: "Bearer sk-bob-1" }],
	["gateway/responses", { input: [sealed] }, /invalid_encrypted_content/],
	["openai/responses", { input: [user, trigger] }, /subscription_sharing/, { authorization: "Bearer login" }],
	["openai/responses/compact", { input: [user], stream: true }, /Unknown parameter: 'stream'/],
	["openai/responses/compact", { input: [{ type: "configuration_update" }] }, /not supported by this endpoint/],
	["codex/responses/compact", { input: [user] }, /^404/],
	["codex/responses", { input: [user], store: true }, /Store must be set to false/],
	["xai/responses", { input: [user, sealed] }, /must be first/],
	["anthropic/v1/messages", { messages: [user], compaction: { type: "summarize" } }, /requires anthropic-beta/],
	["anthropic/v1/messages", { messages: [{ role: "assistant", content: [block] }] }, /signature_invalid/, beta],
	["anthropic/v1/messages", { messages: [user, { role: "assistant", content: [block] }] }, /block_misplaced/, beta],
	["anthropic/v1/messages", { messages: [{ role: "assistant", content: [block, block] }] }, /block_ambiguous/, beta],
	["anthropic/v1/messages", { messages: [], compaction: { type: "summarize" } }, /nothing_to_summarize/, beta],
]) {
	test(`${path} refuses with ${refusal.source}`, async () => {
		const answer = await post(path, body, headers);
		assert.match(answer, /^4\d\d /);
		assert.match(answer, refusal);
	});
}

test("the model knows only what a request carries", async () => {
	const recall = { role: "user", content: "recall" };
	assert.match(await post("openai/responses", { input: [sealed, recall] }), /I recall: FACT-1/);
	assert.doesNotMatch(await post("openai/responses", { input: [recall] }), /FACT-1/);
});

test("the cache serves an exact prefix under the same settings, and nothing else", async () => {
	const long = { role: "user", content: filler(8000) };
	const cached = async (body) => {
		await post("openai/responses", { prompt_cache_key: "k", ...body });
		return emulator.last().usage.cacheRead;
	};
	assert.equal(await cached({ input: [long] }), 0);
	assert.ok((await cached({ input: [long, user] })) >= 2000);
	assert.equal(await cached({ input: [{ ...long, content: `!${long.content}` }, user] }), 0);
	assert.equal(await cached({ input: [long, user], reasoning: { effort: "low" } }), 0);
});
