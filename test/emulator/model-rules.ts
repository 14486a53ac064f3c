import type { Exchange } from "./types.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** Backends whose cache outlasts the usual five minutes. A local server keeps a prompt until the next displaces it. */
const LIFETIMES_MS: Record<string, number> = { deepseek: 6 * HOUR_MS, groq: 2 * HOUR_MS, local: Infinity };
const DROPS_REASONING = /claude-(3|haiku-4|opus-4[.-][01]|sonnet-4[.-][05])|glm-4\.5|nemotron-3-ultra|minimax-m2/i;

/** Zero for a model of another family. */
export function gptVersion({ model }: Pick<Exchange, "model">): number {
	return Number(/\bgpt-(\d+(\.\d)?)/.exec(model)?.[1] ?? 0);
}

/** How long this request's prompt stays cached. Where a provider gives a range, this is a value within it. */
export function cacheLifetimeMs(exchange: Exchange): number {
	const { backend, body, raw } = exchange;
	if (raw.includes('"ttl":"1h"')) return HOUR_MS;
	if (gptVersion(exchange) >= 5.6) return body.prompt_cache_options?.ttl === "12h" ? 12 * HOUR_MS : 30 * MINUTE_MS;
	if (gptVersion(exchange) > 0 && body.prompt_cache_retention !== "in_memory") return 24 * HOUR_MS;
	return LIFETIMES_MS[backend] ?? 5 * MINUTE_MS;
}

/** Whether the server renders only the reasoning that follows the last prompt. */
export function dropsEarlierReasoning(exchange: Exchange): boolean {
	const { model, body } = exchange;
	if (gptVersion(exchange) > 0) return gptVersion(exchange) < 5.6 && body.reasoning?.context !== "all_turns";
	return /qwen-?3\.6/i.test(model) ? !body.chat_template_kwargs?.preserve_thinking : DROPS_REASONING.test(model);
}

/** Claude 5.0 and older accept their thinking after any prefix. */
export function checksThinkingPrefix({ model }: Exchange): boolean {
	return !/claude-(3|[a-z]+-(4|5(?![.-]\d\b)))/.test(model);
}

export const USER_AFTER_TOOL = "Unexpected role 'user' after role 'tool'";

/** Mistral's chat template has no place for a user message straight after a tool's, whoever hosts the model. */
export function refusesUserAfterTool({ backend, model }: Pick<Exchange, "backend" | "model">): boolean {
	return backend === "mistral" || backend === "alternating" || /(s|x)tral/i.test(model);
}
