import type { Payload } from "../contract.ts";
import type { PiModel } from "../identity/route.ts";
import { isObject } from "../strings.ts";
import { conversationOf } from "./formats.ts";
import { type Item, isSetup } from "./responses-items.ts";

const TEXT_FIELDS = ["text", "content", "output", "result", "error", "name"];
const ARGUMENT_FIELDS = ["arguments", "args", "input"];
/** Reasoning may not be passed on as text, and checkpoints and images are not text. */
const UNREADABLE = /think|thought|reasoning|compaction|image/i;

/** The conversation in a payload as plain text, with whole tool results, for a model that cannot take the payload. */
export function readableText(payload: Payload, model: PiModel): string {
	return conversationOf(payload, model)
		.filter((item) => !isSetup(item))
		.flatMap((item) => {
			const texts = textsIn(item);
			return texts.length > 0 ? [`[${item.role ?? item.type}]: ${texts.join("\n")}`] : [];
		})
		.join("\n\n");
}

function textsIn(value: unknown): string[] {
	if (Array.isArray(value)) return value.flatMap((part) => (typeof part === "string" ? [part] : textsIn(part)));
	if (!isObject(value) || isUnreadable(value)) return [];
	return Object.entries(value).flatMap(([key, field]) => {
		if (UNREADABLE.test(key)) return [];
		if (ARGUMENT_FIELDS.includes(key)) return [typeof field === "string" ? field : JSON.stringify(field)];
		if (typeof field === "string") return TEXT_FIELDS.includes(key) && field ? [field] : [];
		return textsIn(field);
	});
}

function isUnreadable({ type, thought }: Item): boolean {
	return thought === true || (typeof type === "string" && UNREADABLE.test(type));
}
