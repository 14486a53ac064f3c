import type { ExtensionAPI, ExtensionContext, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import { ADAPTER_CHANNEL } from "./contract.ts";
import { Host } from "./core/host/host.ts";
import type { Core } from "./core/index.ts";
import { Registry, recentByRoute } from "./core/registry/registry.ts";
import { findMissingDependency, lazy } from "./lazy.ts";
import type { Recall } from "./recall/tool.ts";
import { findRival } from "./settings/rivals.ts";
import type { Branch } from "./storage/branch.ts";
import { isRecord } from "./storage/records.ts";
import { createNotices } from "./ui/notices.ts";

// Most of the code is not needed until the first prompt or command, and would slow Pi's start-up.
const coreModule = lazy(() => import("./core/index.ts"));

/** One session of Pi from start to end: the little that start-up needs, and the core once it is loaded. */
export class Opened {
	readonly host: Host;
	loaded: Core | undefined;
	readonly #registry = new Registry();
	readonly #recall: Recall;
	#isFork = false;
	#settingUp: Promise<void> | undefined;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, recall: Recall) {
		this.host = new Host(pi, ctx, createNotices, () => this.#registry.ids());
		this.#recall = recall;
	}

	async start(reason: SessionStartEvent["reason"]): Promise<void> {
		this.#isFork = reason === "fork";
		if (reason === "startup" || reason === "reload") recentByRoute.clear();
		await this.setUp();
		if (hasStatus(this.host.branch)) await (await this.core()).orchestrator.afterMove("other");
	}

	/** Collects adapters and reads the settings, once. */
	setUp(): Promise<void> {
		this.#settingUp ??= this.#setUp();
		return this.#settingUp;
	}

	async core(): Promise<Core> {
		await this.setUp();
		const { createCore } = await coreModule();
		this.loaded ??= createCore(this.host, this.#registry, this.#recall, this.#isFork);
		return this.loaded;
	}

	close(): void {
		if (!this.host.isClosed) this.loaded?.orchestrator.close();
		this.host.close();
	}

	async #setUp(): Promise<void> {
		const { host } = this;
		const report = host.notices.warnOnce;
		host.pi.events.emit(ADAPTER_CHANNEL, { register: (adapter: unknown) => this.#registry.offer(adapter, report) });
		await this.#registry.admitted;
		await host.store.reload();

		const missing = findMissingDependency();
		if (missing) report(`Checkpoints and settings are off: ${missing}.`);
		const rival = findRival(host.pi);
		if (rival) host.reportRival(rival);
	}
}

/** Whether the status line has something to say before the first turn. */
function hasStatus({ compaction, entries }: Branch): boolean {
	return compaction !== undefined || entries.some((entry) => entry.type === "custom" && isRecord(entry, "prepared"));
}
