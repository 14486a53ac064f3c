import type { PiModel } from "../identity/route.ts";

/** Open models whose chat templates leave out the reasoning before the last prompt. */
const TEMPLATES_THAT_DROP = /glm-4[.p]5|nemotron-3-ultra|minimax-m2/i;
const QWEN_3_6 = /qwen-?3[.p]6/i;

/** The GPT version in a model id, as a number such as 5.6, whichever provider hosts the model. */
export function gptVersion(modelId: string): number | undefined {
	const version = /\bgpt-(\d+(\.\d+)?)/.exec(modelId)?.[1];
	return version === undefined ? undefined : Number(version);
}

/** The Claude version in a model id, which writes it as `4-5` or `4.5`, sometimes followed by a date. */
function claudeVersion(modelId: string): number | undefined {
	const [, major, minor = "0"] = /\bclaude-(?:[a-z]+-)?(\d+)(?:[.-](\d)\b)?/.exec(modelId) ?? [];
	return major === undefined ? undefined : Number(`${major}.${minor}`);
}

/**
 * Whether the server keeps only the reasoning since the last prompt. A user message added to a tool loop then changes
 * all of that loop, so it misses the cache from the last prompt on.
 */
export function dropsEarlierReasoning({ id, reasoning, compat = {} }: PiModel): boolean {
	if (!reasoning) return false;
	// In this thinking format, Pi asks the template to preserve the reasoning.
	if (QWEN_3_6.test(id)) return Reflect.get(compat, "thinkingFormat") !== "qwen-chat-template";
	const firstClaudeToKeep = id.includes("opus") ? 4.5 : 4.6;
	return (
		(gptVersion(id) ?? Infinity) < 5.6 ||
		(claudeVersion(id) ?? Infinity) < firstClaudeToKeep ||
		TEMPLATES_THAT_DROP.test(id)
	);
}

/** Whether Claude refuses or drops thinking once the text before it has changed. Unknown models are assumed to. */
export function checksThinkingPrefix(modelId: string): boolean {
	return (claudeVersion(modelId) ?? Infinity) > 5;
}

/** Mistral's models refuse a user message straight after a tool result, whoever hosts them and on whichever API. */
export function refusesUserAfterTool(modelId: string): boolean {
	return /(mi|dev|code|magi|mini)stral|(mi|pi|vo)xtral/i.test(modelId);
}

/**
 * Whether a model's thinking becomes invalid if anything is inserted before it. Unknown models are assumed to bind it.
 */
export function bindsThinking(modelId: string): boolean {
	return checksThinkingPrefix(modelId) && (gptVersion(modelId) ?? Infinity) >= 6.2;
}

/** Whether thinking that has become invalid must be removed. Claude refuses it, whereas OpenAI drops it by itself. */
export function refusesStaleThinking({ api, model }: { api: string; model: string }): boolean {
	return (api === "anthropic-messages" || /claude/i.test(model)) && checksThinkingPrefix(model);
}
