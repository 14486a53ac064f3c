import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import type { Reply, TokenUsage, Validation } from "../contract.ts";
import { isTransient } from "../provider-errors.ts";
import { type Item, Items, isCompaction } from "./responses-items.ts";

const Count = Type.Optional(Type.Union([Type.Number({ minimum: 0 }), Type.Null()]));
const WithUsage = Type.Object({
	usage: Type.Object({
		input_tokens: Count,
		output_tokens: Count,
		input_tokens_details: Type.Optional(
			Type.Union([Type.Object({ cached_tokens: Count, cache_write_tokens: Count }), Type.Null()]),
		),
	}),
});
const WithOutput = Type.Object({ output: Items });
const Unfinished = Type.Object({ status: Type.Enum(["failed", "incomplete", "cancelled", "in_progress", "queued"]) });
const Problem = Type.Object({
	message: Type.String(),
	code: Type.Optional(Type.Unknown()),
	type: Type.Optional(Type.Unknown()),
});
const WithError = Type.Object({ error: Problem });

const ItemDone = Type.Object({ type: Type.Literal("response.output_item.done"), item: Items.items });
const ErrorEvent = Type.Object({ type: Type.Literal("error") });
const FinalEvent = Type.Object({
	type: Type.Enum(["response.completed", "response.done", "response.failed", "response.incomplete"]),
	response: Type.Object({}),
});

export type Output = { ok: true; items: Item[]; usage: TokenUsage | undefined } | Extract<Validation, { ok: false }>;

export function isFinalEvent(event: unknown): boolean {
	return Value.Check(FinalEvent, event) || Value.Check(ErrorEvent, event);
}

/** The output of a finished response, whether it came as JSON or as a stream. */
export function readOutput(reply: Reply): Output {
	if ("json" in reply) return readResponse(reply.json, []);

	const error = reply.events.find((event) => Value.Check(ErrorEvent, event));
	// The live API nests the fields of an error event, although the SDK types them flat.
	if (Value.Check(WithError, error)) return failure(error.error);
	if (Value.Check(Problem, error)) return failure(error);

	const final = reply.events.findLast((event) => Value.Check(FinalEvent, event));
	if (!final) return { ok: false, message: "the stream ended before the response did", transient: true };
	const streamed = reply.events.filter((event) => Value.Check(ItemDone, event)).map((event) => event.item);
	const status = /failed|incomplete/.exec(final.type)?.[0];
	return readResponse({ status, ...final.response }, streamed);
}

function readResponse(response: unknown, streamed: Item[]): Output {
	const usage = readUsage(response);
	if (Value.Check(WithError, response)) return { ...failure(response.error), usage };
	if (Value.Check(Unfinished, response)) return { ok: false, message: `the response is ${response.status}`, usage };
	// Some backends leave the final output empty, and some gateways stream no items.
	const final = Value.Check(WithOutput, response) ? response.output : [];
	return { ok: true, items: streamed.some(isCompaction) ? streamed : final, usage };
}

function failure({ code, type, message }: Static<typeof Problem>): Extract<Output, { ok: false }> {
	const label = code ?? (type === "error" ? undefined : type);
	const text = typeof label === "string" ? `${label}: ${message}` : message;
	return { ok: false, message: text, transient: isTransient(text) };
}

function readUsage(response: unknown): TokenUsage | undefined {
	if (!Value.Check(WithUsage, response)) return undefined;
	const { input_tokens: input, output_tokens: output, input_tokens_details: details } = response.usage;
	const cacheRead = details?.cached_tokens ?? 0;
	const cacheWrite = details?.cache_write_tokens ?? 0;
	return { input: Math.max(0, (input ?? 0) - cacheRead - cacheWrite), output: output ?? 0, cacheRead, cacheWrite };
}
