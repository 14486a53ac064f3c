/** The version of the contract below. An adapter that states another is refused. */
export const CONTRACT_VERSION = 1;

/** The `pi.events` channel on which an {@link AdapterRegistrar} is emitted at every `session_start`. */
export const ADAPTER_CHANNEL = "pi-provider-compaction:adapters";

export interface AdapterRegistrar {
	register(adapter: Adapter): void;
}

/**
 * One compaction protocol. Every method is synchronous, does no I/O and leaves its arguments unchanged.
 * A throw counts as a failed native compaction: the text summary is used.
 */
export interface Adapter {
	contract: typeof CONTRACT_VERSION;
	/** Saved in each checkpoint, and the value of the `protocol` setting. */
	id: string;
	/** The Pi APIs that it supports, as in the `api` field of a model. */
	apis: readonly string[];
	/** Whether the protocol works on a route, and how strongly it should be preferred there. */
	claims(route: Route): Claim;
	/** Whether a route that cannot make this kind of checkpoint can still read a saved one. By default it cannot. */
	reads?(route: Route): boolean;
	/**
	 * What binds a checkpoint besides provider, API and URL: account, deployment, model or model family.
	 * Values are saved as digests and must survive a token refresh.
	 */
	identify(request: WireRequest, route: Route): Binding;
	/** Turns the request of an ordinary turn into the compaction request, on the same origin. */
	buildRequest(request: WireRequest, options: BuildOptions): CompactionRequest;
	/** Whether a streamed reply ends with this event. Without it, a stream is read until it closes or says `[DONE]`. */
	isFinalEvent?(event: unknown): boolean;
	/** Reads the provider's reply into the state to save, or says why it holds no checkpoint. */
	validateResponse(exchange: Exchange): Validation;
	/** The payload with the checkpoint in place of Pi's summary message, or `undefined` to send the summary. */
	projectReplay(replay: Replay): Payload | undefined;
	/** Whether an error, as the provider or Pi worded it, says that the checkpoint was refused. */
	isRefusal(errorText: string): boolean;
	summary: SummarySupport;
}

export type Payload = Record<string, unknown>;
export type Binding = Record<string, string | undefined>;

export interface Route {
	provider: string;
	api: string;
	modelId: string;
	/** The user signed in (OAuth) rather than giving a key. */
	subscription: boolean;
}

export type Claim =
	/** `auto` picks the highest priority above 0. At 0 the protocol works only when the user names it. */
	| { priority: number }
	/** Why the protocol cannot work on this route. An important reason is shown even when warnings are off. */
	| { reason: string; important?: boolean };

export interface WireRequest {
	url: string;
	/** Names are lower case. */
	headers: Record<string, string>;
	body: Payload;
}

export interface BuildOptions {
	/** The `instructions` setting, and what the user typed after `/compact`. It must steer this compaction only. */
	instructions?: string | undefined;
	route?: Route;
	/** For a protocol that writes its own summary: the size to aim for, and whether the user is waiting for it. */
	summary?: { tokens: number; isAwaited: boolean };
}

export interface CompactionRequest extends WireRequest {
	/** Body fields that only save money. If a 400 names one in quotes, the request is sent once more without them. */
	optionalFields?: readonly string[];
}

/** A successful HTTP reply: the parsed JSON body, or the parsed `data` of each server-sent event. */
export type Reply = { json: unknown } | { events: readonly unknown[] };

export interface Budget {
	/** The most user text, in tokens, that may be kept verbatim beside the checkpoint. */
	retainedTokens: number;
	/** What the user really typed, as opposed to summaries and extensions' messages that travel in the user role. */
	prompts: ReadonlySet<string>;
}

export interface Exchange {
	request: WireRequest;
	reply: Reply;
	budget: Budget;
}

/** Billed tokens. `input` excludes those read from or written to the cache. */
export interface TokenUsage {
	input: number;
	output: number;
	cacheRead: number;
	cacheWrite: number;
	/** The part of `cacheWrite` billed at the one-hour rate. */
	cacheWrite1h?: number;
}

export type Validation =
	| {
			ok: true;
			/** JSON, saved in the session and handed to `projectReplay`. It must hold no secret. */
			state: unknown;
			/** About how much of the window the checkpoint takes, retained text included. */
			tokens: number;
			/** The readable text, when `summary.kind` is `"own"`. */
			summary?: string;
			usage?: TokenUsage | undefined;
	  }
	| {
			ok: false;
			message: string;
			/** Sending the same request again may succeed, as after a cut stream. */
			transient?: boolean;
			usage?: TokenUsage | undefined;
	  };

export interface Replay {
	payload: Payload;
	/** The whole text of the user message that carries Pi's summary. */
	summaryText: string;
	/** As read from the session file, so it needs checking. */
	state: unknown;
	/** How many assistant messages after the summary were written before the checkpoint was saved. */
	keptReplies: number;
}

export type SummarySupport =
	/** `validateResponse` returns readable text, so one call gives both forms. */
	| { kind: "own" }
	/** The summary is asked for at the end of the same request, where it reads the prompt cache. */
	| {
			kind: "append";
			/** The payload with one more user message, and no change that would miss the cache. */
			append(payload: Payload, instruction: string, route?: Route): Payload;
			/** How long the provider keeps a prompt cached, where Pi's catalogue does not say. */
			cacheLifetimeMs?(route: Route): number | undefined;
	  }
	/** The summary is written from a transcript. */
	| { kind: "none" };
