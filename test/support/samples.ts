/** One example of each thing on the wire, for each built-in adapter. */
const text = (role, value, type = "input_text") => ({ role, content: [{ type, text: value }] });
const item = { type: "compaction", id: "cmp_1", encrypted_content: "b3BhcXVl" };
const usage = { input_tokens: 900, output_tokens: 40 };
const stream = (...output) => ({
	events: [
		...output.map((done) => ({ type: "response.output_item.done", item: done })),
		{ type: "response.completed", response: { status: "completed", output, usage } },
	],
});

function responses(provider, reply, refusals = ["400 invalid_encrypted_content"]) {
	const payloadAfter = (first) => ({
		model: "gpt-6.2-sol",
		input: [
			{ role: "developer", content: "You are a coding agent." },
			text("user", first),
			text("assistant", "The tests are passing now.", "output_text"),
		],
	});
	return {
		route: { provider, api: "openai-responses", modelId: "gpt-6.2-sol", subscription: false },
		request: {
			url: "https://api.example/v1/responses",
			headers: { authorization: "Bearer made-up" },
			body: payloadAfter("Fix the tests."),
		},
		reply,
		failedReplies: [
			stream(),
			stream({ ...item, encrypted_content: "" }),
			{ json: { output: [text("user", "Hello.")] } },
		],
		payloadAfter,
		refusals,
	};
}

function messages() {
	const block = {
		type: "compaction",
		content: "## Goal\nShip.\n## Progress\nHalf.\n## Key Decisions\nNone.\n## Next Steps\nGo on.",
		signature: "c2lnbmVk",
	};
	const streamed = (content_block, stop_reason = "compaction") => ({
		events: [
			{ type: "content_block_start", content_block },
			{ type: "message_delta", delta: { stop_reason }, usage: { iterations: [usage] } },
		],
	});
	const payloadAfter = (first) => ({
		model: "claude-opus-5-5",
		system: "You are a coding agent.",
		messages: [text("user", first, "text"), text("assistant", "The tests are passing now.", "text")],
	});
	return {
		route: { provider: "anthropic", api: "anthropic-messages", modelId: "claude-opus-5-5", subscription: false },
		request: {
			url: "https://api.example/v1/messages",
			headers: { "x-api-key": "made-up" },
			body: payloadAfter("Fix the tests."),
		},
		reply: streamed(block),
		failedReplies: [streamed({ ...block, content: null }), streamed(block, "max_tokens")],
		payloadAfter,
		refusals: ['400 {"error":{"details":{"error_code":"compaction_signature_invalid"}}}'],
	};
}

export function samplesFor({ id, apis }) {
	if (id === "anthropic-compaction") return messages();
	if (id !== "responses-compact") return responses("openai", stream(item));
	const reply = { json: { output: [text("user", "Fix the tests."), item], usage } };
	return apis.length === 1
		? responses("xai", reply, ["Could not decode the compaction blob."])
		: responses("azure", reply);
}
