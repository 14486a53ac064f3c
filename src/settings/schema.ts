import { type TSchema, Type } from "typebox";
import { KEYS } from "./keys.ts";
import { DEFAULT_SETTINGS, type Settings } from "./settings.ts";

const SIZE_FORMS = 'Give tokens ("200k", "200,000") or a share of the context window ("60%").';

/** An editor shows each of these alone, so none relies on another. */
const DESCRIPTIONS: Record<keyof Settings, string> = {
	enabled: "Set to false to let Pi make all new compactions. Those that this extension already made stay in use.",
	protocol:
		'How to ask the provider for a checkpoint, its own compacted form of the conversation. "auto" picks a way that is ' +
		'known to work. "summary" makes only a text summary. "none" turns the whole extension off.',
	compactionModel:
		'Another model to compact with, as "id" or "provider/id". It must share the provider, API and URL of the model ' +
		"in use. It cannot read that model's prompt cache, so it saves money only if it is much cheaper.",
	prepareAhead:
		"Prepare each compaction in the background, so that you do not wait for it. " +
		"Set to false to compact when Pi alone would, and wait.",
	compactAt:
		"Compact when the conversation reaches this size, if that is sooner than Pi would. Requests cost less, but " +
		`each compaction forgets something. ${SIZE_FORMS}`,
	compactWhenIdle:
		"When you take a break and the conversation is above this size, compact before the provider's prompt cache " +
		`expires, so that coming back costs less. It does nothing if the cache's lifetime is unknown. ${SIZE_FORMS}`,
	instructions:
		"What every compaction should keep or leave out, in up to 4,000 characters. Anything that you type after " +
		"/compact is added to it.",
	recall: "After a compaction, give the model the recall_history tool to search the messages that it no longer sees.",
	requestTimeoutMs:
		"How many milliseconds to wait for the provider's own compaction, retries included. " +
		"If you set it, it limits the text summary too.",
	maxRetries: "How many times to repeat a request after a temporary error, such as a rate limit.",
	replacementTokenBudget:
		"How many tokens of your own prompts to keep word for word beside the provider's compacted form of the " +
		"conversation. At most an eighth of the context window is used.",
	notify: "Show one line for each compaction: the size before and after, how long you waited, and the cost.",
	notifyOnFallback:
		"Warn when a compaction has to fall back to a simpler method. Each warning is shown once in a session.",
	allowLossyNativeFallback:
		"Compact even if another extension saved earlier history in a form that cannot be read here. " +
		"The model then loses that history.",
};

/** The JSON Schema that is shipped for editors. */
export function settingsSchema(): TSchema {
	const properties = Object.fromEntries(
		(Object.keys(KEYS) as (keyof Settings)[]).map((key) => [
			key,
			Type.Optional(
				Type.Unsafe({ ...KEYS[key].schema, description: DESCRIPTIONS[key], default: DEFAULT_SETTINGS[key] }),
			),
		]),
	);
	const providers = Type.Record(Type.String(), Type.Object(properties, { additionalProperties: false }), {
		description: 'Settings for one "provider" or "provider/model". They override the general ones.',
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
