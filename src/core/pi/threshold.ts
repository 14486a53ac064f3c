import type { CompactionSettings, ExtensionAPI, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { findSettingsManager, override } from "./internals.ts";

/**
 * The key of the set of sessions that use a settings manager. The set is on the manager, so that it survives `/reload`.
 */
const USERS = Symbol.for("pi-provider-compaction.users");

/**
 * Has Pi run its own compaction before its threshold. Pi reads its compaction settings between the requests of a run,
 * after a run and before a prompt, and compacts there and then if they reserve more tokens than any window has.
 */
export class Threshold {
	/** Says why a compaction is due, if one is. */
	whyDue: () => string | undefined = () => undefined;
	readonly canBeLowered: boolean;
	readonly #lowered = new WeakMap<CompactionSettings, { reserveTokens: number; reason: string }>();

	constructor(pi: ExtensionAPI, closed: AbortSignal) {
		const manager = findSettingsManager(pi);
		this.canBeLowered = manager !== undefined;
		if (!manager) return;

		const users: Set<object> = Reflect.get(manager, USERS) ?? new Set();
		Reflect.defineProperty(manager, USERS, { value: users.add(this) });
		closed.addEventListener("abort", () => users.delete(this));

		const read: typeof manager.getCompactionSettings = override(manager, "getCompactionSettings", closed, (...args) => {
			const settings = read(...args);
			// The call does not say which session is asking, so with several it could make the wrong one compact.
			const reason = users.size === 1 ? this.whyDue() : undefined;
			if (!reason) return settings;
			const lowered = { ...settings, reserveTokens: Number.MAX_SAFE_INTEGER };
			this.#lowered.set(lowered, { reserveTokens: settings.reserveTokens, reason });
			return lowered;
		});
	}

	/** Gives other extensions, and Pi's own summariser, the user's real settings. */
	restore({ preparation: { settings } }: SessionBeforeCompactEvent): void {
		settings.reserveTokens = this.#lowered.get(settings)?.reserveTokens ?? settings.reserveTokens;
	}

	/** Why we had Pi compact, or `undefined` if this compaction is not at our request. */
	reasonFor({ preparation, reason }: SessionBeforeCompactEvent): string | undefined {
		return reason === "threshold" ? this.#lowered.get(preparation.settings)?.reason : undefined;
	}
}
