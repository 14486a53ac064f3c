import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import { ADAPTER_CHANNEL } from "./contract.ts";
import type { Orchestrator, RecallTool } from "./core/orchestrator.ts";
import { Host } from "./core/pi/host.ts";
import type { Recent } from "./core/registry/routes.ts";
import { findMissingDependency, lazy } from "./lazy.ts";
import { findRival } from "./settings/rivals.ts";
import { createNotices } from "./ui/notices.ts";

// Most of the code is not needed until the first prompt or command, and would slow Pi's start-up.
const coreModule = lazy(() => import("./core/orchestrator.ts"));

/** At module level because it outlasts `/new` and `/resume`, which open a new session. */
const recentByRoute = new Map<string, Recent>();

/** One session of Pi from start to end: the little that start-up needs, and the core once it is loaded. */
export class Opened {
	readonly host: Host;
	/** Settles once adapters have been collected and the settings read. */
	readonly ready: Promise<void>;
	loaded: Orchestrator | undefined;
	readonly #registry = lazy(async () => new (await import("./core/registry/registry.ts")).Registry());
	readonly #recall: RecallTool;
	readonly #isNewBranch: boolean;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, recall: RecallTool, reason?: SessionStartEvent["reason"]) {
		if (reason === "startup" || reason === "reload") recentByRoute.clear();
		this.host = new Host(pi, ctx, createNotices, async () => (await this.#registry()).ids);
		this.#recall = recall;
		this.#isNewBranch = reason === "fork";
		this.ready = this.#setUp();
	}

	async core(): Promise<Orchestrator> {
		if (this.loaded) return this.loaded;
		const [{ Orchestrator }, registry] = await Promise.all([coreModule(), this.#registry(), this.ready]);
		const given = { host: this.host, registry, recentByRoute };
		this.loaded ??= new Orchestrator(given, this.#recall, this.#isNewBranch);
		return this.loaded;
	}

	close(): void {
		if (!this.host.isClosed) this.loaded?.close();
		this.host.close();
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
		const rival = findRival(host.pi);
		if (rival) host.reportRival(rival);
	}
}
