import { testAdapter } from "pi-provider-compaction/testing";
import { memoAdapter } from "./adapter.ts";

const body = (text: string) => ({
	model: "memo-1",
	lines: [
		{ from: "user", text },
		{ from: "assistant", text: "The tests are passing now." },
	],
});

testAdapter(memoAdapter, {
	route: { provider: "memo", api: "memo-chat", modelId: "memo-1", subscription: false },
	request: {
		url: "https://memo.example/chat",
		headers: { authorization: "Bearer made-up" },
		body: body("Fix the tests."),
	},
	reply: { json: { memo: "b3BhcXVl", tokensIn: 900, tokensOut: 40 } },
	failedReplies: [{ json: { memo: "", tokensIn: 900, tokensOut: 0 } }],
	payloadAfter: body,
	refusals: ["HTTP 410: memo expired"],
});
