import type { Payload } from "../contract.ts";
import { isObject } from "../strings.ts";
import { fieldAt, withField } from "./formats.ts";

/** What shapes a turn's answer and would spoil a summary, as each of Pi's APIs spells it. */
const ANSWER_FIELDS = [
	"text.format",
	"response_format",
	"responseFormat",
	"response_mime_type",
	"output_format",
	"output_config.format",
	"outputConfig.textFormat",
	"config.responseMimeType",
	"config.responseSchema",
	"config.responseJsonSchema",
	"stop",
	"stop_sequences",
	"config.stopSequences",
	"inferenceConfig.stopSequences",
	"generation_config.stop_sequences",
];
const TOOL_CHOICES = [
	"tool_choice",
	"toolChoice",
	"toolConfig.toolChoice",
	"options.toolChoice",
	"config.toolConfig",
	"generation_config.tool_choice",
];
const OUTPUT_CAPS = [
	"max_tokens",
	"max_output_tokens",
	"max_completion_tokens",
	"maxTokens",
	"options.maxTokens",
	"config.maxOutputTokens",
	"inferenceConfig.maxTokens",
	"generation_config.max_output_tokens",
];
/** Google's payload holds the signal of the request that it was built for. */
const ABORT_SIGNAL = "config.abortSignal";

/**
 * A turn's payload without what would prevent a prose answer: an output format, stop sequences or a forced tool call.
 */
export function forProse(payload: Payload): Payload {
	const isForced = (path: string): boolean =>
		/\b(required|any|name)\b/i.test(JSON.stringify(fieldAt(payload, path)) ?? "");
	return [...ANSWER_FIELDS, ...TOOL_CHOICES.filter(isForced)]
		.filter((path) => fieldAt(payload, path) !== undefined)
		.reduce((result, path) => withField(result, path, undefined), payload);
}

/** Raises the output cap, which Pi lowers as the window fills. */
export function withOutputCapOfAtLeast(payload: Payload, tokens: number): Payload {
	return OUTPUT_CAPS.filter((path) => Number(fieldAt(payload, path)) < tokens).reduce(
		(result, path) => withField(result, path, tokens),
		payload,
	);
}

/** An earlier payload to send in place of one that Pi has just built, with the new one's abort signal. */
export function inPlaceOf(built: unknown, payload: Payload): Payload {
	const signal = isObject(built) ? fieldAt(built, ABORT_SIGNAL) : undefined;
	return signal ? withField(payload, ABORT_SIGNAL, signal) : payload;
}

/**
 * A turn's payload with the image compression that its reply reported made explicit. Without that, the same payload
 * would miss the cache over another transport.
 */
export function asAnswered(payload: Payload, finalEvent: unknown): Payload {
	const compression = isObject(finalEvent) && fieldAt(finalEvent, "response.image.context_compression");
	return typeof compression === "string" ? withField(payload, "image.context_compression", compression) : payload;
}
