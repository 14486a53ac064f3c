import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type Extension, type ExtensionContext, ExtensionRunner } from "@earendil-works/pi-coding-agent";
import type { Payload } from "../../contract.ts";
import { isObject } from "../../strings.ts";

// Pi runs hooks in load order, and documents no way to run both before and after all of them. This file alone reaches
// past the extension API, to the runner that calls them. If it cannot, requests are neither edited nor reused.

const RUNNER = Symbol.for("pi-provider-compaction.runner");

/** Another extension that handles `session_before_compact`. */
export interface Compactor {
	path: string;
	/** Its package, or else its path. */
	name: string;
	/** Pi keeps the last answer, so one that loads after us overrules us. */
	loadsLater: boolean;
}

/** Makes each context say whose it is. It changes the class once per process. */
export function exposeRunners(): void {
	const { prototype } = ExtensionRunner;
	const { createContext } = prototype;
	if (RUNNER in prototype) return;
	Object.defineProperty(prototype, RUNNER, { value: true });
	prototype.createContext = function () {
		return Object.defineProperty(createContext.call(this), RUNNER, { value: this });
	};
}

/** The other extensions of one session. */
export class Neighbours {
	/** Called in place of the payload hooks at every request, once it is set. It runs them through `editPayload`. */
	aroundPayloadHooks: ((payload: Payload) => Promise<Payload>) | undefined;
	/** What each compactor returned when Pi last asked. */
	readonly answers = new Map<string, unknown>();
	/** Settles when every extension has heard of the last compaction. */
	compactionAnnounced: Promise<unknown> = Promise.resolve();
	readonly #payloadHooks: ExtensionRunner["emitBeforeProviderRequest"] | undefined;
	readonly #runner: ExtensionRunner | undefined;
	readonly #isOurs: (extension: Extension) => boolean;

	constructor(ctx: ExtensionContext, ownCommand: string, closed: AbortSignal) {
		const found: unknown = Reflect.get(ctx, RUNNER);
		const runner =
			found instanceof ExtensionRunner && Array.isArray(Reflect.get(found, "extensions")) ? found : undefined;
		this.#runner = runner;
		this.#isOurs = (extension) => extension.commands.has(ownCommand);
		if (!runner) return;

		this.#payloadHooks = replace(runner, "emitBeforeProviderRequest", closed, async (payload) =>
			this.aroundPayloadHooks && isObject(payload) ? this.aroundPayloadHooks(payload) : this.#payloadHooks?.(payload),
		);
		const emit: ExtensionRunner["emit"] = replace(runner, "emit", closed, (event) => {
			const emitted = event.type === "session_before_compact" ? this.#notingAnswers(() => emit(event)) : emit(event);
			if (event.type === "session_compact") this.compactionAnnounced = emitted;
			return emitted;
		});
	}

	/** Whether the final form of a request can be seen. */
	get isInView(): boolean {
		return this.#runner !== undefined;
	}

	get editsRequests(): boolean {
		return !this.isInView || this.editsContext || this.editsPayloads;
	}

	get editsContext(): boolean {
		return this.#handling("context").length + this.#handling("context_with_system").length > 0;
	}

	get editsPayloads(): boolean {
		return this.#handling("before_provider_request").length > 0;
	}

	get compactors(): Compactor[] {
		const ours = this.#extensions.findIndex(this.#isOurs);
		return this.#handling("session_before_compact").map((extension) => ({
			path: extension.path,
			name: /.*node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/.exec(extension.path)?.[1] ?? extension.path,
			loadsLater: this.#extensions.indexOf(extension) > ours,
		}));
	}

	/** Runs every extension's `before_provider_request` handlers. */
	async editPayload(payload: Payload): Promise<Payload> {
		return ((await this.#payloadHooks?.(payload)) ?? payload) as Payload;
	}

	/** Runs every extension's `context` handlers, ours included. */
	async editContext(messages: AgentMessage[]): Promise<AgentMessage[]> {
		return this.#runner?.emitContext(messages) ?? messages;
	}

	get #extensions(): Extension[] {
		return this.#runner ? Reflect.get(this.#runner, "extensions") : [];
	}

	#handling(event: string): Extension[] {
		return this.#extensions.filter((extension) => !this.#isOurs(extension) && extension.handlers.get(event)?.length);
	}

	/** Pi copies the lists of handlers as it begins to emit, so they are swapped only for that instant. */
	#notingAnswers<Emitted>(emit: () => Emitted): Emitted {
		const event = "session_before_compact";
		this.answers.clear();
		const restorers = this.#handling(event).map(({ path, handlers }) => {
			const originals = handlers.get(event) ?? [];
			const watched = originals.map((handler) => async (...args: unknown[]) => {
				const answer = await handler(...args);
				if (isObject(answer) || !this.answers.has(path)) this.answers.set(path, answer);
				return answer;
			});
			handlers.set(event, watched);
			return () => handlers.set(event, originals);
		});
		try {
			return emit();
		} finally {
			for (const restore of restorers) restore();
		}
	}
}

/** Replaces a method of one runner until the signal aborts, and returns the way to call what was there. */
function replace<Name extends "emit" | "emitBeforeProviderRequest">(
	runner: ExtensionRunner,
	name: Name,
	until: AbortSignal,
	method: ExtensionRunner[Name],
): ExtensionRunner[Name] {
	// The class is looked up at each call, in case another extension wraps it later.
	const earlier = Object.hasOwn(runner, name) ? { [name]: runner[name] } : ExtensionRunner.prototype;
	const original = (argument: unknown): unknown => Reflect.apply(Reflect.get(earlier, name), runner, [argument]);
	const wrapper = (argument: unknown): unknown => Reflect.apply(until.aborted ? original : method, runner, [argument]);
	Reflect.set(runner, name, wrapper);
	return original as ExtensionRunner[Name];
}
