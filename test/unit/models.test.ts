import assert from "node:assert/strict";
import { test } from "node:test";
import { checksThinkingPrefix, dropsEarlierReasoning } from "../../src/protocols/models.ts";

const names = (text) => text.trim().split(/\s+/);

test("the models that keep only the current turn's reasoning are known under every host's spelling", () => {
	const drop = names(`gpt-5 gpt-5.5 openai/gpt-5.4-mini claude-haiku-4-5-20251001 anthropic/claude-sonnet-4.5
		us.anthropic.claude-opus-4-1-20250805-v1:0 claude-sonnet-4-20250514 claude-3-7-sonnet Qwen/Qwen3.6-27B glm-4.5-air
		nvidia/NVIDIA-Nemotron-3-Ultra-550B MiniMax-M2.7`);
	const keep = names(`gpt-5.6 gpt-6.2-sol claude-opus-4-5 claude-sonnet-4.6 claude-haiku-5-5 claude-haiku-latest
		qwen3.8-max glm-5.3 minimax-m3 deepseek-v4`);
	assert.deepEqual(
		[...drop, ...keep].filter((id) => dropsEarlierReasoning({ id, reasoning: true })),
		drop,
	);
});

test("nothing is dropped by a model that does not reason, or that Pi tells to preserve it", () => {
	assert.equal(dropsEarlierReasoning({ id: "gpt-4.1", reasoning: false }), false);
	const compat = { thinkingFormat: "qwen-chat-template" };
	assert.equal(dropsEarlierReasoning({ id: "qwen3.6-27b", reasoning: true, compat }), false);
});

test("Claude checks thinking's prefix from 5.1 on, and an unknown model is taken to", () => {
	const check = names("claude-fable-5-1 anthropic/claude-opus-5.5 claude-sonnet-6 claude-opus-latest my-alias");
	const others = names("claude-opus-4-8 claude-opus-5 claude-opus-5-fast claude-sonnet-5-20260601");
	assert.deepEqual([...check, ...others].filter(checksThinkingPrefix), check);
});
