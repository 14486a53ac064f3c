import { type TSchema, Type } from "typebox";
import { SIZE_PATTERN } from "./compact-at.ts";
import type { Settings } from "./settings.ts";

interface Key {
	schema: TSchema;
	/** Completes "must be …" in an error. */
	allowed: string;
}

/** The values of `protocol` that name no adapter. */
export const PROTOCOL_MODES = ["auto", "summary", "none"];

/** Listed here so that a file which names one does not load the adapters at start-up. */
export const BUILT_IN_PROTOCOLS = ["remote-v2", "responses-compact", "context-management", "anthropic-compaction"];

export const MAX_INSTRUCTIONS_LENGTH = 4000;

export const RANGES = {
	requestTimeoutMs: { minimum: 1, maximum: 86_400_000 },
	maxRetries: { minimum: 0, maximum: 10 },
	replacementTokenBudget: { minimum: 0, maximum: 10_000_000 },
};

const FLAG: Key = { schema: Type.Boolean(), allowed: "true or false" };

const SIZE: Key = {
	schema: Type.Union([
		Type.Literal(false),
		Type.Integer({ minimum: 1 }),
		Type.String({ pattern: SIZE_PATTERN, examples: ["200k", "200,000", "0.5M", "60%"] }),
	]),
	allowed: 'false, a number of tokens such as 200000, "200,000" or "0.2M", or a share of the window such as "60%"',
};

function integer(range: { minimum: number; maximum: number }): Key {
	return {
		schema: Type.Integer(range),
		allowed: `a whole number from ${range.minimum} to ${range.maximum} without quotes`,
	};
}

/** What each key of the settings file accepts. */
export const KEYS: Record<keyof Settings, Key> = {
	enabled: FLAG,
	protocol: {
		schema: Type.String({ examples: [...PROTOCOL_MODES, ...BUILT_IN_PROTOCOLS] }),
		allowed: '"auto", "summary", "none" or a protocol id',
	},
	compactionModel: { schema: Type.String(), allowed: 'a model as "id" or "provider/id"' },
	prepareAhead: FLAG,
	compactAt: SIZE,
	compactWhenIdle: SIZE,
	instructions: {
		schema: Type.String({ maxLength: MAX_INSTRUCTIONS_LENGTH }),
		allowed: `one text in quotes, of at most ${MAX_INSTRUCTIONS_LENGTH} characters`,
	},
	recall: FLAG,
	requestTimeoutMs: integer(RANGES.requestTimeoutMs),
	maxRetries: integer(RANGES.maxRetries),
	replacementTokenBudget: integer(RANGES.replacementTokenBudget),
	notify: FLAG,
	notifyOnFallback: FLAG,
	allowLossyNativeFallback: FLAG,
};
