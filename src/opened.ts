import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import { ADAPTER_CHANNEL } from "./contract.ts";
import type { Orchestrator } from "./core/orchestrator.ts";
import { Host } from "./core/pi/host.ts";
import type { Recent } from "./core/registry/routes.ts";
import { findMissingDependency, lazy } from "./lazy.ts";
import type { VendorDomains } from "./protocols/vendors.ts";
import type { RecallTool } from "./recall/tool.ts";
import { notesOf } from "./storage/notes.ts";
import { createNotices } from "./ui/notices.ts";

// Most of the code is not needed until the first prompt or command, and would slow Pi's start-up.
const coreModule = lazy(() => import("./core/orchestrator.ts"));

/** At module level, so that it outlasts `/new` and `/resume`, which open a new session. */
const recentByRoute = new Map<string, Recent>();

interface Opening {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	vendorDomains: VendorDomains;
	loadRecall(): Promise<RecallTool>;
	reason: SessionStartEvent["reason"] | undefined;
}

/** One session of Pi from start to end: the little that start-up needs, and the core once it is loaded. */
export class Opened {
	readonly host: Host;
	/** Settles once adapters have been collected and the settings read. */
	readonly ready: Promise<void>;
	loaded: Orchestrator | undefined;
	readonly #registry = lazy(async () => new (await import("./core/registry/registry.ts")).Registry());
	readonly #opening: Opening;
	#recall: RecallTool | undefined;
	readonly #sessionManager: ExtensionContext["sessionManager"];

	constructor(opening: Opening) {
		const { pi, ctx, reason } = opening;
		if (reason === "startup" || reason === "reload") recentByRoute.clear();
		this.host = new Host(pi, ctx, createNotices, async () => (await this.#registry()).ids);
		this.#opening = opening;
		this.#sessionManager = ctx.sessionManager;
		this.ready = this.#setUp();
	}

	isFor(ctx: ExtensionContext): boolean {
		return ctx.sessionManager === this.#sessionManager;
	}

	/** The core is loaded now only if the status line has something to say before the first turn. */
	async start(): Promise<void> {
		await this.ready;
		const { compaction, entries } = this.host.branch;
		const showsSize = this.host.settings.compactAt !== false && entries.some(({ type }) => type === "message");
		if (compaction || showsSize || notesOf(entries, "prepared").length > 0)
			await (await this.core()).afterMove("other");
	}

	async core(): Promise<Orchestrator> {
		if (this.loaded) return this.loaded;
		const { vendorDomains, reason, loadRecall } = this.#opening;
		const [{ Orchestrator }, registry, recall] = await Promise.all([
			coreModule(),
			this.#registry(),
			loadRecall(),
			this.ready,
		]);
		if (this.loaded) return this.loaded;

		const given = { host: this.host, registry, recentByRoute, vendorDomains };
		const core = new Orchestrator(given, () => this.#offersRecall, reason === "fork");
		this.loaded = core;
		this.#recall = recall;
		const conflict = recall.register(core.services.screen);
		if (conflict && this.host.settings.recall) this.host.notices.warnOnce(conflict);
		this.syncRecall();
		return core;
	}

	/** The model has the tool from the first compaction on, so that earlier requests are exactly Pi's. */
	syncRecall(): void {
		this.#recall?.setActive(this.host.branch.compaction !== undefined && this.#offersRecall);
	}

	close(): void {
		if (this.host.isServed) this.loaded?.close();
		this.host.close();
	}

	get #offersRecall(): boolean {
		const { recall, protocol } = this.host.settings;
		return recall && protocol !== "none" && this.#recall?.isAvailable === true;
	}

	async #setUp(): Promise<void> {
		const { host } = this;
		const report = host.notices.warnOnce;
		const offers: Promise<void>[] = [];
		const register = (adapter: unknown): void =>
			void offers.push(this.#registry().then((to) => to.offer(adapter, report)));
		host.pi.events.emit(ADAPTER_CHANNEL, { register });
		await Promise.all(offers);
		await host.store.reload();

		const missing = findMissingDependency();
		if (missing) report(`Checkpoints and settings are off: ${missing}.`);
		const outOfReach = host.whatIsOutOfReach;
		if (outOfReach) report(`This version of Pi hides ${outOfReach}. Update this extension.`);
	}
}
