import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import { isObject, stringsOf } from "../../strings.ts";

/** A copy of a JSON value in which each string has been replaced. */
export function mapStrings<Value>(value: Value, replace: (text: string, key: string) => string): Value {
	return JSON.parse(JSON.stringify(value), (key, field: unknown) =>
		typeof field === "string" ? replace(field, key) : field,
	);
}

/**
 * Every string of a payload, by its path. A path includes each array's length, so none matches once an array is
 * resized.
 */
export function placesOf(value: unknown, place = "", places = new Map<string, string>()): Map<string, string> {
	if (isObject(value) && !(value instanceof Uint8Array)) {
		const size = Array.isArray(value) ? value.length : "";
		for (const [key, field] of Object.entries(value)) placesOf(field, `${place} ${key}/${size}`, places);
	} else for (const text of stringsOf(value)) places.set(place, text);
	return places;
}

/** Applies to a message the edits that payload hooks made, found by comparing each path before and after them. */
export function rewriteLike(
	message: AgentMessage,
	before: Map<string, string>,
	after: Map<string, string>,
): AgentMessage {
	if (!("content" in message)) return message;
	const rewrites = new Map(before.entries().map(([place, text]) => [text, after.get(place) ?? text]));
	const rewrite = (text: string): string => rewrites.get(text) ?? text;
	const { content } = message;
	if (typeof content === "string") return Object.assign({ ...message }, { content: rewrite(content) });
	const parts = content.map((part) => {
		if (part.type === "toolCall") return { ...part, arguments: rewriteArguments(part.arguments, rewrite) };
		return part.type === "text" ? { ...part, text: rewrite(part.text) } : part;
	});
	return Object.assign({ ...message }, { content: parts });
}

/** Some formats carry a call's arguments as one JSON text, and others as values. */
function rewriteArguments(values: ToolCall["arguments"], rewrite: (text: string) => string): ToolCall["arguments"] {
	try {
		return mapStrings(JSON.parse(rewrite(JSON.stringify(values))), rewrite);
	} catch {
		return {};
	}
}
