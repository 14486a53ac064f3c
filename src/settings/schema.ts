import { type TSchema, Type } from "typebox";
import { SIZE_PATTERN } from "./compact-at.ts";
import { DEFAULT_SETTINGS, type Settings } from "./settings.ts";

interface Key {
	schema: TSchema;
	/** Completes "must be …" in an error. */
	allowed: string;
	description: string;
}

function flag(description: string): Key {
	return { schema: Type.Boolean(), allowed: "true or false", description };
}

function integer(minimum: number, maximum: number, description: string): Key {
	return {
		schema: Type.Integer({ minimum, maximum }),
		allowed: `a whole number from ${minimum} to ${maximum}`,
		description,
	};
}

function size(description: string): Key {
	return {
		schema: Type.Union([
			Type.Literal(false),
			Type.Integer({ minimum: 1 }),
			Type.String({ pattern: SIZE_PATTERN, examples: ["200k", "1M", "60%"] }),
		]),
		allowed: 'false, a number of tokens such as 200000 or "200k", or a share of the window such as "60%"',
		description,
	};
}

/** The values of `protocol` that name no adapter. */
export const PROTOCOL_MODES = ["auto", "summary", "none"];

export const KEYS: Record<keyof Settings, Key> = {
	enabled: flag("False leaves new compactions to Pi. Saved checkpoints replay either way."),
	protocol: {
		schema: Type.String({ examples: ["auto", "summary", "none", "context-management"] }),
		allowed: '"auto", "summary", "none" or a protocol id',
		description:
			'"auto", a protocol id, "summary" to make no new checkpoint, or "none" to stop compacting, replay and recall.',
	},
	compactionModel: {
		schema: Type.String(),
		allowed: 'a model as "id" or "provider/id"',
		description: "A model on the session's provider, API and endpoint that compacts in its place.",
	},
	prepareAhead: flag("Compact in the background when the threshold is near."),
	compactAt: size("Compact at this size, if that is before Pi would: tokens, or a share of the window."),
	compactWhenIdle: size("Above this size, compact over a break that outlasts the prompt cache."),
	instructions: {
		schema: Type.String({ maxLength: 4000 }),
		allowed: "a text of at most 4,000 characters",
		description: "Standing instructions for every compaction. Those given to /compact are added.",
	},
	recall: flag("Offer the recall_history tool after a compaction."),
	requestTimeoutMs: integer(
		1,
		86_400_000,
		"The deadline, retries included. By default it binds only the native call; once set, the whole compaction.",
	),
	maxRetries: integer(0, 10, "How often a request is repeated after a transient error."),
	replacementTokenBudget: integer(0, 10_000_000, "The most user text, in tokens, kept verbatim beside a checkpoint."),
	notify: flag("Announce each successful compaction."),
	notifyOnFallback: flag("Show each distinct warning once per session."),
	allowLossyNativeFallback: flag("Compact even when another extension's placeholder cannot be made a real summary."),
};

/** The JSON Schema that is shipped for editors. */
export function settingsSchema(): TSchema {
	const properties = Object.fromEntries(
		Object.entries(KEYS).map(([name, { schema, description }]) => [
			name,
			Type.Optional(Type.Unsafe({ ...schema, description, default: DEFAULT_SETTINGS[name as keyof Settings] })),
		]),
	);
	const providers = Type.Record(Type.String(), Type.Object(properties, { additionalProperties: false }), {
		description: 'Settings for one "provider" or "provider/model".',
	});
	return Type.Object(
		{ $schema: Type.Optional(Type.String()), ...properties, providers: Type.Optional(providers) },
		{
			$schema: "http://json-schema.org/draft-07/schema#",
			title: "pi-provider-compaction",
			additionalProperties: false,
		},
	);
}
