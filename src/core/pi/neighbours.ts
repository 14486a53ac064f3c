import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Extension, ExtensionContext, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { Payload } from "../../contract.ts";
import { isObject } from "../../strings.ts";
import { findRunner, override, type Runner } from "./internals.ts";

export const COMMAND = "provider-compaction";

const CONTEXT_HOOKS = ["context", "context_with_system"];
const PAYLOAD_HOOK = "before_provider_request";
const COMPACTION_HOOK = "session_before_compact";
/** Parts of a path that do not tell one extension from another. */
const GENERIC_NAME = /^(index|main|extensions?|src|dist|lib)$/;

/** Another extension that handles `session_before_compact`. */
interface Compactor {
	path: string;
	name: string;
	/** Pi keeps the last answer, so one that loads after us overrules us. */
	loadsLater: boolean;
}

/** The other extensions of one session. Without Pi's runner none can be seen, and requests are neither edited nor reused. */
export class Neighbours {
	/** Called in place of the payload hooks at every request, once it is set. It runs them through `editPayload`. */
	aroundPayloadHooks: ((payload: Payload) => Promise<Payload>) | undefined;
	/** What each compactor returned when Pi last asked. */
	readonly answers = new Map<string, unknown>();
	/** Settles when every extension has heard of the last compaction. */
	compactionAnnounced: Promise<unknown> = Promise.resolve();
	/**
	 * How many commands have run. Any of them may have switched a hook on or off, so a change invalidates screened text.
	 */
	commandsRun = 0;
	readonly #runner: Runner | undefined;
	readonly #payloadHooks: Runner["emitBeforeProviderRequest"] | undefined;
	/** Whatever a later Pi passes to the payload hooks besides the payload, as of the last turn. */
	#moreArguments: [] = [];
	/**
	 * The version given to an extension that has no file. It is random, since that extension may differ in any other
	 * session.
	 */
	readonly #unknownVersion = randomUUID();

	constructor(
		ctx: ExtensionContext,
		closed: AbortSignal,
		beforeCompactors: (event: SessionBeforeCompactEvent) => void,
	) {
		const runner = findRunner(ctx);
		this.#runner = runner;
		if (!runner) return;

		this.#payloadHooks = override(runner, "emitBeforeProviderRequest", closed, async (payload, ...more) => {
			this.#moreArguments = more;
			return this.aroundPayloadHooks && isObject(payload)
				? this.aroundPayloadHooks(payload)
				: this.#payloadHooks?.(payload, ...more);
		});
		const createCommandContext: Runner["createCommandContext"] = override(
			runner,
			"createCommandContext",
			closed,
			(...args) => {
				this.commandsRun++;
				return createCommandContext(...args);
			},
		);
		const emit: Runner["emit"] = override(runner, "emit", closed, (event, ...more) => {
			if (event.type === COMPACTION_HOOK) {
				beforeCompactors(event);
				return this.#notingAnswers(() => emit(event, ...more));
			}
			const emitted = emit(event, ...more);
			if (event.type === "session_compact") this.compactionAnnounced = emitted;
			return emitted;
		});
	}

	/** Whether the final form of a request can be seen. */
	get isInView(): boolean {
		return this.#runner !== undefined;
	}

	get editsContext(): boolean {
		return this.#handling(...CONTEXT_HOOKS).length > 0;
	}

	get editsPayloads(): boolean {
		return this.#handling(PAYLOAD_HOOK).length > 0;
	}

	/** The extensions that may edit requests, each as its path and its file's modification time. */
	get editors(): string[] {
		if (!this.isInView) return [this.#unknownVersion];
		return this.#handling(...CONTEXT_HOOKS, PAYLOAD_HOOK).map(
			({ path }) => `${path} ${statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? this.#unknownVersion}`,
		);
	}

	get compactors(): Compactor[] {
		const ours = this.#extensions.findIndex(isOurs);
		return this.#handling(COMPACTION_HOOK).map((extension) => ({
			path: extension.path,
			name: nameOf(extension),
			loadsLater: this.#extensions.indexOf(extension) > ours,
		}));
	}

	/** Runs every extension's `before_provider_request` handlers. */
	async editPayload(payload: Payload): Promise<Payload> {
		return ((await this.#payloadHooks?.(payload, ...this.#moreArguments)) ?? payload) as Payload;
	}

	/** Runs every extension's `context` handlers, ours included. */
	async editContext(messages: AgentMessage[]): Promise<AgentMessage[]> {
		return this.#runner?.emitContext(messages) ?? messages;
	}

	get #extensions(): Extension[] {
		return this.#runner?.extensions ?? [];
	}

	#handling(...events: string[]): Extension[] {
		return this.#extensions.filter(
			(extension) => !isOurs(extension) && events.some((event) => extension.handlers.get(event)?.length),
		);
	}

	/**
	 * Emits the event and notes each extension's answer, since the saved entry does not show whose answer won. Pi copies
	 * the lists of handlers as it begins to emit, so they need to be swapped only for that instant.
	 */
	#notingAnswers<Emitted>(emit: () => Emitted): Emitted {
		this.answers.clear();
		const restorers = this.#handling(COMPACTION_HOOK).map(({ path, handlers }) => {
			const originals = handlers.get(COMPACTION_HOOK) ?? [];
			const watched = originals.map((handler) => async (...args: unknown[]) => {
				const answer = await handler(...args);
				if (isObject(answer) || !this.answers.has(path)) this.answers.set(path, answer);
				return answer;
			});
			handlers.set(COMPACTION_HOOK, watched);
			return () => handlers.set(COMPACTION_HOOK, originals);
		});
		try {
			return emit();
		} finally {
			for (const restore of restorers) restore();
		}
	}
}

/**
 * If another copy of this extension is loaded, takes the copy that registered `handler` out of the session and returns
 * the other's path. The copy that is asked last finds itself alone, and works.
 */
export function giveWayToOtherCopy(ctx: ExtensionContext, handler: unknown): string | undefined {
	const copies = findRunner(ctx)?.extensions.filter(isOurs) ?? [];
	const own = copies.find(({ commands }) => commands.get(COMMAND)?.handler === handler);
	const other = copies.find((copy) => copy !== own);
	if (!own || !other) return undefined;
	own.commands.clear();
	own.handlers.clear();
	return other.path;
}

function isOurs({ commands }: Extension): boolean {
	return commands.has(COMMAND);
}

function nameOf({ path }: Extension): string {
	const parts = path.replace(/\.[cm]?[jt]s$/, "").split(/[\\/]/);
	return parts.findLast((part) => !GENERIC_NAME.test(part)) ?? path;
}
