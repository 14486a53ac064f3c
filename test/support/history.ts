import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { filler } from "./work-tool.ts";

/** Builders of synthetic history, for `seed`. Each appends to a SessionManager and returns the entry's id. */
let clock = 0;

export function user(manager, content) {
	return manager.appendMessage({ role: "user", content, timestamp: ++clock });
}

export function assistant(manager, content, fields = {}) {
	const stopReason = Array.isArray(content) && content.some((part) => part.type === "toolCall") ? "toolUse" : "stop";
	const origin = { api: "openai-responses", provider: "openai", model: "gpt-6.2-sol" };
	return manager.appendMessage({
		...fauxAssistantMessage(content, { stopReason, timestamp: ++clock }),
		...origin,
		...fields,
	});
}

export function call(id, name = "work", args = {}) {
	return { type: "toolCall", id, name, arguments: args };
}

export function result(manager, toolCallId, text, ...more) {
	const content = [{ type: "text", text }, ...more];
	return manager.appendMessage({
		role: "toolResult",
		toolCallId,
		toolName: "work",
		content,
		isError: false,
		timestamp: ++clock,
	});
}

/** A prompt with a fact, and its answer. Returns the prompt's id. */
export function exchange(manager, fact, length = 2400) {
	const id = user(manager, `Note ${fact}. ${filler(length)}`);
	assistant(manager, "Done.");
	return id;
}

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** A valid one-pixel image, padded after its end to about this many bytes. */
export function image(bytes = 0) {
	const data = Buffer.concat([Buffer.from(PNG, "base64"), Buffer.alloc(bytes, "IMAGE BYTES")]).toString("base64");
	return { type: "image", mimeType: "image/png", data };
}

export const IMAGE_BYTES = /iVBORw0KGgo/;
