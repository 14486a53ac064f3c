import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import type { Payload } from "../contract.ts";
import { estimateText } from "../tokens.ts";
import { refusesUserAfterTool } from "./models.ts";

/** One element of a Responses `input` or `output`. */
export type Item = Record<string, unknown>;

export const Items = Type.Array(Type.Unsafe<Item>(Type.Object({})));

const CompactionItem = Type.Object({
	type: Type.Enum(["compaction", "compaction_summary"]),
	encrypted_content: Type.String({ minLength: 1 }),
});
const TextPart = Type.Object({ type: Type.Enum(["input_text", "output_text"]), text: Type.String() });

export function inputOf(payload: Payload): Item[] {
	if (!Array.isArray(payload.input)) throw new Error("the request has no list of input items");
	return payload.input;
}

/** An item without content is of no use and would be refused on replay, so it does not count. */
export function isCompaction(item: Item): item is Item & Static<typeof CompactionItem> {
	return typeof item.encrypted_content === "string" && Value.Check(CompactionItem, item);
}

/** The system prompt, tool declarations and effort changes, which Pi supplies afresh in every request. */
export function isSetup(item: Item): boolean {
	return item.role === "developer" || item.role === "system" || item.type === "configuration_update";
}

export function textsOf({ content }: Item): string[] {
	if (typeof content === "string") return [content];
	if (!Array.isArray(content)) return [];
	return content.filter((part) => Value.Check(TextPart, part)).map((part) => part.text);
}

export function userMessage(...texts: string[]): Item {
	return { role: "user", content: texts.map((text) => ({ type: "input_text", text })) };
}

/** An assistant message for models that refuse a user message straight after a tool result. Pi uses the same words. */
export const BRIDGE_TEXT = "I have processed the tool results.";

export function withUserMessage(items: Item[], text: string, modelId = ""): Item[] {
	const needsBridge = String(items.at(-1)?.type).endsWith("_output") && refusesUserAfterTool(modelId);
	return [...items, ...(needsBridge ? [{ role: "assistant", content: BRIDGE_TEXT }] : []), userMessage(text)];
}

export function estimateItemTokens(item: Item): number {
	return estimateText(JSON.stringify(item));
}
