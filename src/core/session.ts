import { isDeepStrictEqual } from "node:util";
import {
	type CompactionSettings,
	type ExtensionAPI,
	type ExtensionContext,
	type SessionStartEvent,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { ADAPTER_CHANNEL, type Adapter } from "../contract.ts";
import type { Identity } from "../identity/identity.ts";
import type { PiModel } from "../identity/route.ts";
import { loadSettings } from "../settings/load.ts";
import { findRival } from "../settings/rivals.ts";
import { type Layers, type Settings, settingsFor } from "../settings/settings.ts";
import type { Job } from "./job/job.ts";
import { forgetRouteFailures } from "./plan/route-health.ts";
import { Registry } from "./registry.ts";
import { Forecast } from "./turns/forecast.ts";
import { HiddenTextWatch } from "./turns/hidden-text.ts";
import { Turns } from "./turns/turns.ts";

/** How core reaches the user. */
export interface Notices {
	/** Shown every time. */
	alert(text: string): void;
	/** Shown once per distinct text. */
	warnOnce(text: string): void;
	inform(...lines: string[]): void;
	setStatus(text: string | undefined): void;
}

/** What a route's request looked like under one set of credentials. */
export interface Probe {
	authDigest: string;
	result: Promise<{ identity: Identity; wireModel: unknown }>;
}

/** What is remembered while one Pi session is open. What may be replayed is not: that is read from the branch. */
export class Session {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	readonly notices: Notices;
	readonly registry: Registry;
	readonly turns = new Turns();
	readonly forecast = new Forecast();
	readonly hiddenText = new HiddenTextWatch();
	readonly probes = new Map<string, Probe>();
	/** The size of each model's last checkpoint, without retained text. */
	readonly checkpointSizes = new Map<string, number>();
	/** Compactions whose checkpoint could not be put in a request, although its route matched. */
	readonly unplaceable = new Set<string>();
	layers: Layers = { files: [], environment: [] };
	/** Settles once a background compaction that was due has started, or has been decided against. */
	preparing: Promise<void> | undefined;
	prepared: Job | undefined;
	/** The job whose entry Pi has been given but has not yet saved. */
	handedOver: { job: Job; details: unknown } | undefined;
	/** The compaction whose checkpoint is left out for the rest of this run, to see whether it causes an error. */
	withheld: string | undefined;
	/** What the model gets for the compacted history, as last worked out. */
	carrying: "checkpoint" | "summary" | undefined;
	/** The user has just moved to this branch and may only be looking around. */
	isFreshBranch = false;
	hidesText = false;
	readonly #closing = new AbortController();
	#hasReportedRival = false;
	#piSettings: { compaction: CompactionSettings | undefined; reader: SettingsManager } | undefined;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, notices: Notices, builtIns: () => Promise<readonly Adapter[]>) {
		this.pi = pi;
		this.ctx = ctx;
		this.notices = notices;
		this.registry = new Registry(builtIns, notices.warnOnce);
	}

	async start(reason: SessionStartEvent["reason"]): Promise<void> {
		if (reason === "startup" || reason === "reload") forgetRouteFailures();
		this.isFreshBranch = reason === "fork";
		this.pi.events.emit(ADAPTER_CHANNEL, { register: (adapter: unknown) => this.registry.offer(adapter) });
		await this.registry.admitted;
		this.layers = await loadSettings(this.ctx, () => this.registry.ids(), this.notices.warnOnce);
		const rival = findRival(this.pi);
		if (rival) this.reportRival(rival);
	}

	get closed(): AbortSignal {
		return this.#closing.signal;
	}

	get isClosed(): boolean {
		return this.closed.aborted;
	}

	get settings(): Settings {
		return settingsFor(this.layers, this.ctx.model);
	}

	/** Pi's own compaction settings for a model, and the context size above which it compacts. */
	limits(model: PiModel): CompactionSettings & { enabled: boolean; keepRecentTokens: number; threshold: number } {
		const { compaction } = this.pi.getSettings();
		// Making a reader takes a third of a millisecond, and this runs at every reply.
		if (!this.#piSettings || !isDeepStrictEqual(compaction, this.#piSettings.compaction)) {
			this.#piSettings = { compaction, reader: SettingsManager.inMemory({ compaction }) };
		}
		const settings = this.#piSettings.reader.getCompactionSettings(model);
		return { ...settings, threshold: model.contextWindow - settings.reserveTokens };
	}

	/** Tells the user about a fallback, unless they asked not to hear of them. */
	warn(text: string): void {
		if (!this.isClosed && this.settings.notifyOnFallback) this.notices.warnOnce(text);
	}

	/** One notice per session, however the conflict comes to light. */
	reportRival(name: string): void {
		if (this.#hasReportedRival) return;
		this.#hasReportedRival = true;
		this.notices.warnOnce(
			`This conflicts with ${name}, which also compacts. Remove it, or set "enabled": false here, ` +
				'for all providers or under "providers".',
		);
	}

	showStatus(activity?: string): void {
		if (this.isClosed) return;
		const idle = this.prepared?.isRunning ? "preparing compaction" : this.carrying && `history: ${this.carrying}`;
		this.notices.setStatus(activity ?? idle);
	}

	discardPrepared(why: string): void {
		this.prepared?.discard(why);
		this.prepared = undefined;
		this.showStatus();
	}

	discardHandedOver(): void {
		this.handedOver?.job.discard("Pi did not save it");
		this.handedOver = undefined;
	}

	/** Pi's context throws once the session is gone, so everything that is owed to it is written now. */
	close(): void {
		this.carrying = undefined;
		this.discardPrepared("the session ended");
		this.discardHandedOver();
		this.#closing.abort();
	}
}
