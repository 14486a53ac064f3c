import type { Adapter, Budget } from "../contract.ts";
import {
	CHATGPT_SIGN_IN,
	CODEX_API,
	instructionItems,
	isChatGptSignIn,
	responsesProtocol,
	withoutOutputLimit,
} from "./responses.ts";
import { type Item, inputOf, isCompaction, textsOf, userMessage } from "./responses-items.ts";
import { readOutput } from "./responses-reply.ts";
import { saveWindow } from "./responses-window.ts";

/** An ordinary Responses request that ends in a `compaction_trigger`, so it reads the turn's prompt cache. */
export const remoteV2: Adapter = {
	...responsesProtocol,
	id: "remote-v2",

	claims(route) {
		if (isChatGptSignIn(route)) return CHATGPT_SIGN_IN;
		const isCopilotGpt = route.provider === "github-copilot" && route.modelId.startsWith("gpt-");
		const isKnownToWork = route.api === CODEX_API || route.provider === "openai" || isCopilotGpt;
		return { priority: isKnownToWork ? 2 : 0 };
	},

	buildRequest(request, { instructions }) {
		const input = inputOf(request.body);
		const body = {
			...withoutOutputLimit(request.body),
			input: [...input, ...instructionItems(input, instructions), { type: "compaction_trigger" }],
			store: false,
		};
		return { ...request, body };
	},

	validateResponse({ request, reply, budget }) {
		const output = readOutput(reply);
		if (!output.ok) return output;
		const window = [...promptsOf(inputOf(request.body), budget), ...output.items.filter(isCompaction)];
		return saveWindow(window, budget.retainedTokens, output.usage);
	},
};

/** The reply holds no user messages, so they are taken from the request, with any redactions already made. */
function promptsOf(input: Item[], { prompts }: Budget): Item[] {
	return input
		.filter((item) => item.role === "user")
		.map((item) => textsOf(item).filter((text) => prompts.has(text)))
		.filter((texts) => texts.length > 0)
		.map((texts) => userMessage(...texts));
}
