import type { Reply } from "../../contract.ts";
import { isObject } from "../../strings.ts";

const HIDDEN = "[…]";

/** Common words of error messages. They are logged even if the conversation contains them too, as a long one will. */
const VOCABULARY = new Set(
	`a after again allowed an and answer any api are argument array assistant at auth bad be been before block body but by
	cache call can cannot checkpoint closed code compaction connection content context could cut did does early empty
	encrypted ended error exceeded exceeds expected failed field for format found from function gateway got has have hidden
	holds http id in incomplete input internal invalid is it item json key large length limit long max maximum message
	messages missing model must no not null object of off on one only or output parameter permitted please prompt provided
	provider rate reached reason reasoning refused reply request requests required response result retry role server
	service signature signed size status stop stopped stream string summary supported system text than that the thinking
	this timeout to token tokens too tool tools try type unavailable unexpected unknown unsupported user valid value was
	window with without you your`.split(/\s+/),
);
/** These fields hold terms of the wire format, not text of the conversation. */
const FORMAT_FIELDS = ["type", "role", "model", "include"];
/** In a tool call's arguments even the keys are the model's text. */
const ARGUMENT_FIELDS = ["arguments", "args", "input"];

const ADDRESS =
	/\b\w+:\/\/\S+|\b\d+(\.\d+){3}(:\d+)?|[\da-f]*(:[\da-f]*){2,}[\da-f]\b|(?<=\b(ENOTFOUND|EAI_AGAIN) )\S+/gi;
const DOTTED_NAME = /\b([\w-]+)(?:\.[\w-]+)*\.[a-z][\w-]*/gi;
const ESCAPE = /\\+(u[\da-fA-F]{4}|x[\da-fA-F]{2}|[nrt])/g;
const WORD = /[\p{L}\p{M}\p{N}_]+/gu;

/**
 * An error's text without any host, and without any word of the requests. A provider may quote a request in any
 * notation and cut it anywhere, so each word is judged alone.
 */
export function loggableText(text: string, requests: unknown[], baseUrl: string): string {
	const fields = new Set(requests.filter(isObject).flatMap((request) => Object.keys(request)));
	const sent = [baseUrl, ...requests.flatMap(textsIn)].join("\n").toLowerCase();
	const isSafe = (word: string): boolean => VOCABULARY.has(word) || /^\d\d?$/.test(word) || !sent.includes(word);
	return text
		.replace(ESCAPE, " ")
		.replace(ADDRESS, HIDDEN)
		.replace(DOTTED_NAME, (name, first: string) => (fields.has(first) ? name : HIDDEN))
		.replace(WORD, (word) => (isSafe(word.toLowerCase()) ? word : HIDDEN))
		.replace(/\[…\]([^\p{L}\p{N}]*\[…\])+/gu, HIDDEN);
}

function textsIn(value: unknown): string[] {
	if (typeof value === "string") return [value];
	if (!isObject(value) || value instanceof Uint8Array) return [];
	return Object.entries(value).flatMap(([key, field]) => {
		if (ARGUMENT_FIELDS.includes(key) && isObject(field) && !Array.isArray(field)) return [JSON.stringify(field)];
		return FORMAT_FIELDS.includes(key) ? [] : textsIn(field);
	});
}

/** The types of a reply's events and items, each once and in order, as in `response.output_item.done(message)`. */
export function shapeOf(reply: Reply): string[] {
	return [...new Set(("events" in reply ? reply.events : [reply.json]).map(typesOf))].slice(0, 40);
}

function typesOf(value: unknown): string {
	if (!isObject(value)) return typeof value;
	const { type, object, item, content_block, response, output, content } = value;
	const name = type ?? object;
	const parts = [item, content_block, isObject(response) && response.output, output, content].flat().filter(isObject);
	const inner = [...new Set(parts.map(typesOf))].slice(0, 10).join(",");
	return (typeof name === "string" && /^[a-z_.]{1,60}$/.test(name) ? name : "?") + (inner && `(${inner})`);
}
