import type { Adapter } from "../contract.ts";
import { CHATGPT_SIGN_IN, CODEX_API, instructionItems, isChatGptSignIn, responsesProtocol } from "./responses.ts";
import { inputOf } from "./responses-items.ts";
import { readOutput } from "./responses-reply.ts";
import { saveWindow } from "./responses-window.ts";

/** The endpoint hits the cache only if it gets these fields, but a backend that does not know one refuses it. */
const CACHE_FIELDS = ["tools", "reasoning", "prompt_cache_key", "prompt_cache_options", "image"];
const KEPT_FIELDS = ["model", "service_tier", "safety_identifier", ...CACHE_FIELDS];
const WITHOUT_ENDPOINT = ["github-copilot", "meta"];

/** `POST /responses/compact`, which answers with all the items that replace the compacted input. */
export const responsesCompact: Adapter = {
	...responsesProtocol,
	id: "responses-compact",

	claims(route) {
		if (route.api === CODEX_API) return { reason: "the Codex backend has no compact endpoint; use remote-v2" };
		if (isChatGptSignIn(route)) return CHATGPT_SIGN_IN;
		return { priority: WITHOUT_ENDPOINT.includes(route.provider) ? 0 : 1 };
	},

	reads: ({ api }) => api === CODEX_API,

	buildRequest({ url, headers, body }, { instructions }) {
		const endpoint = new URL(url);
		endpoint.pathname = endpoint.pathname.replace(/\/*$/, "/compact");
		const input = inputOf(body).filter((item) => item.type !== "configuration_update");
		return {
			url: endpoint.href,
			headers: { ...headers, accept: "application/json" },
			body: {
				...Object.fromEntries(Object.entries(body).filter(([field]) => KEPT_FIELDS.includes(field))),
				input: [...input, ...instructionItems(input, instructions)],
			},
			optionalFields: CACHE_FIELDS,
		};
	},

	validateResponse({ reply, budget }) {
		const output = readOutput(reply);
		return output.ok ? saveWindow(output.items, budget.retainedTokens, output.usage) : output;
	},
};
