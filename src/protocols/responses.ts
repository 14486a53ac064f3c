import {
	type Adapter,
	type Binding,
	CONTRACT_VERSION,
	type Payload,
	type Route,
	type WireRequest,
} from "../contract.ts";
import { responsesBaseOf } from "../identity/identity.ts";
import { gptVersion } from "./models.ts";
import { type Item, inputOf, withUserMessage } from "./responses-items.ts";
import { isFinalEvent } from "./responses-reply.ts";
import { replayInPlace } from "./responses-window.ts";

export const CODEX_API = "openai-codex-responses";

export const RESPONSES_APIS: readonly string[] = ["openai-responses", "azure-openai-responses", CODEX_API];

export const CHATGPT_SIGN_IN = {
	reason:
		'Sign in with ChatGPT refuses on-demand compaction; set "protocol": "context-management" to try its in-stream kind',
	important: true,
};

const REFUSALS: readonly RegExp[] = [
	/invalid_encrypted_content/,
	/encrypted content .*could not be (verified|decrypted)/i,
	/conflicting authenticated continuation identities/i,
	// Sent by xAI, directly or through a gateway.
	/could not decode the compaction blob/i,
	// A gateway that has stopped forwarding the item.
	/(invalid|unknown|unsupported)[^.]{0,40}['"`]compaction['"`]/i,
];

/** What every protocol on the Responses API shares. Spread it, then add what differs. */
export const responsesProtocol: Omit<Adapter, "id" | "claims" | "buildRequest" | "validateResponse"> = {
	contract: CONTRACT_VERSION,
	apis: RESPONSES_APIS,
	identify,
	isFinalEvent,
	projectReplay: replayInPlace,
	// An error about a reasoning item (`rs_`) is not the checkpoint's fault, and would recur with the summary.
	isRefusal: (text) => REFUSALS.some((refusal) => refusal.test(text)) && !/for item rs_/.test(text),
	summary: {
		kind: "append",
		append: (payload, instruction, route) => ({
			...withoutOutputLimit(payload),
			input: withUserMessage(inputOf(payload), instruction, route?.modelId),
			...withToolsOff(route),
		}),
		cacheLifetimeMs,
	},
};

function identify({ url, headers, body }: WireRequest, route: Route): Binding {
	return {
		baseUrl: responsesBaseOf(url),
		login: route.subscription ? "subscription" : "key",
		organization: headers["openai-organization"],
		project: headers["openai-project"],
		account: headers["chatgpt-account-id"],
		apiVersion: new URL(url).searchParams.get("api-version") ?? undefined,
		// On Azure this is the deployment.
		model: route.api === CODEX_API ? codexFamily(route.modelId) : String(body.model),
	};
}

/** Codex models read one another's checkpoints, except across the change of format after gpt-5.5. */
function codexFamily(modelId: string): string {
	if (!/^gpt-\d/.test(modelId)) return modelId;
	return isGpt56OrLater(modelId) ? "gpt-5.6 and later" : "gpt-5.5 and older";
}

export function cacheLifetimeMs({ modelId }: Route): number | undefined {
	return isGpt56OrLater(modelId) ? 30 * 60_000 : undefined;
}

function isGpt56OrLater(modelId: string): boolean {
	return (gptVersion(modelId) ?? 0) >= 5.6;
}

export function isChatGptSignIn({ provider, subscription }: Route): boolean {
	return provider === "openai" && subscription;
}

/** Near the threshold Pi's cap is below the 20,000 tokens that a compaction must be allowed. */
export function withoutOutputLimit({ max_output_tokens: _limit, ...payload }: Payload): Payload {
	return payload;
}

/** Forbids tool calls, on OpenAI only. Others may refuse the field, or drop the tools and so miss the cache. */
export function withToolsOff(route: Route | undefined): Payload {
	return route?.provider === "openai" ? { tool_choice: "none" } : {};
}

/** Says that the instructions expire, because a provider may preserve the message in the checkpoint. */
export function scopedInstructions(instructions: string): string {
	return `Guidance for compacting this conversation. It is not a task and does not apply to later turns:\n${instructions}`;
}

/** The user's instructions as a system message for the end of the input, where it leaves the cached prefix intact. */
export function instructionItems(input: Item[], instructions: string | undefined): Item[] {
	const role = input.some((item) => item.role === "system") ? "system" : "developer";
	return instructions ? [{ role, content: scopedInstructions(instructions) }] : [];
}
