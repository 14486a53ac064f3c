import { isDeepStrictEqual } from "node:util";
import { registerSessionResourceCleanup } from "@earendil-works/pi-ai";
import { type ExtensionAPI, type ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import type { Settings } from "../../settings/settings.ts";
import { SettingsStore } from "../../settings/store.ts";
import { type Branch, readBranch } from "../../storage/branch.ts";
import { type DebugLog, openDebugLog } from "./debug-log.ts";
import { actsOn } from "./internals.ts";
import { Journal } from "./journal.ts";
import { Neighbours } from "./neighbours.ts";
import type { Notices } from "./notices.ts";
import { Threshold } from "./threshold.ts";

type CreateNotices = (ctx: ExtensionContext, closed: AbortSignal) => Notices;

/** One session of Pi, as the core sees it: its API, Pi's settings and ours, notices, and whether it has ended. */
export class Host {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	readonly notices: Notices;
	readonly journal: Journal;
	readonly log: DebugLog;
	readonly neighbours: Neighbours;
	readonly threshold: Threshold;
	/** The leaf when this process opened the session. */
	readonly openedAtId: string | undefined;
	/** What last went wrong in the background, where nobody was told. */
	lastError: { text: string; at: number } | undefined;
	/** No turn has begun since the session was opened or the last run ended. */
	isBetweenRuns = true;
	readonly store: SettingsStore;
	readonly #closing = new AbortController();
	readonly closed = this.#closing.signal;
	#piSettings: { values: object; manager: SettingsManager } | undefined;
	#hasReportedRival = false;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, notify: CreateNotices, protocols: () => Promise<string[]>) {
		this.pi = pi;
		this.ctx = ctx;
		this.notices = notify(ctx, this.closed);
		this.journal = new Journal(pi, ctx);
		this.log = openDebugLog(this.notices.warnOnce);
		this.threshold = new Threshold(pi, this.closed);
		this.neighbours = new Neighbours(ctx, this.closed, (event) => this.threshold.restore(event));
		this.openedAtId = ctx.sessionManager.getLeafId() ?? undefined;
		const keepRecentTokens = (): number => this.piSettings.getCompactionSettings(ctx.model).keepRecentTokens;
		this.store = new SettingsStore({ ctx, protocols, keepRecentTokens, report: this.notices.warnOnce });

		// An SDK host's `dispose()` fires no `session_shutdown`. It only runs these cleanups, and makes the context throw.
		const unregister = registerSessionResourceCleanup(() => {
			try {
				ctx.isIdle();
			} catch {
				this.close();
			}
		});
		this.closed.addEventListener("abort", unregister);
	}

	get isClosed(): boolean {
		return this.closed.aborted;
	}

	/** Whether the session is open, and is the one that `pi` acts on. */
	get isServed(): boolean {
		return !this.isClosed && actsOn(this.pi, this.ctx);
	}

	/** The runner is needed too, or other extensions would be shown the lowered threshold. */
	get canCompactEarly(): boolean {
		return this.threshold.canBeLowered && this.neighbours.isInView;
	}

	/** Which of Pi's internals cannot be reached in this version, and the consequence, worded for the user. */
	get whatIsOutOfReach(): string | undefined {
		if (this.canCompactEarly) return undefined;
		return this.neighbours.isInView
			? "its settings manager, so compaction comes only at Pi's threshold"
			: "its extension runner, so summaries are made from a transcript at Pi's threshold, and no checkpoint is used";
	}

	get branch(): Branch {
		return readBranch(this.ctx.sessionManager);
	}

	get settings(): Settings {
		return this.store.for(this.ctx.model);
	}

	/** Pi's own settings, with its defaults. */
	get piSettings(): SettingsManager {
		const values = this.pi.getSettings();
		// Making a manager takes a third of a millisecond, and this runs at every reply.
		if (!this.#piSettings || !isDeepStrictEqual(values, this.#piSettings.values)) {
			this.#piSettings = { values, manager: SettingsManager.inMemory(values) };
		}
		return this.#piSettings.manager;
	}

	/** Tells the user about a fallback, unless they asked not to hear of them. */
	warn(text: string): void {
		if (!this.isClosed && this.settings.notifyOnFallback) this.notices.warnOnce(text);
	}

	noteError(text: string): void {
		this.lastError = { text, at: Date.now() };
	}

	/** One notice per session, however the conflict comes to light. */
	reportRival(name = "another extension"): void {
		if (this.#hasReportedRival) return;
		this.#hasReportedRival = true;
		this.notices.warnOnce(
			`This conflicts with ${name}, which also compacts. Remove it, or set "enabled": false here, ` +
				'for all providers or under "providers".',
		);
	}

	close(): void {
		this.#closing.abort();
	}
}
