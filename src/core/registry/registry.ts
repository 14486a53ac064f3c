import type { Adapter, Route } from "../../contract.ts";
import { builtInAdapters } from "../../protocols/index.ts";
import { declined } from "../../storage/result.ts";
import type { Choice } from "../policy/snapshot.ts";
import { admit } from "./third-party.ts";

/** The adapters, ours and third parties'. */
export class Registry {
	readonly #thirdParty: Adapter[] = [];

	get ids(): string[] {
		return [...new Set([...builtInAdapters, ...this.#thirdParty].map((adapter) => adapter.id))];
	}

	offer(candidate: unknown, report: (problem: string) => void): void {
		try {
			this.#thirdParty.push(admit(candidate, this.ids));
		} catch (error) {
			report(`An adapter was refused: ${error instanceof Error ? error.message : error}.`);
		}
	}

	/** The adapter that makes a route's checkpoints: the named one, or under `auto` the best claim, third parties first. */
	forCompacting(route: Route, protocol: string): Choice {
		const isAuto = protocol === "auto";
		if (!isAuto && !this.ids.includes(protocol)) return declined(`no adapter for ${protocol} is installed`);
		const speaking = this.#speaking(route);
		const claims = speaking
			.filter(({ id }) => isAuto || id === protocol)
			.map((adapter) => ({ adapter, priority: -1, reason: "", important: false, ...adapter.claims(route) }));
		const usable = claims.filter(({ priority }) => (isAuto ? priority > 0 : priority >= 0));
		usable.sort((first, second) => second.priority - first.priority);
		const best = usable.find(({ adapter }) => this.#thirdParty.includes(adapter)) ?? usable[0];
		if (best) return { type: "adapter", adapter: best.adapter };

		const refusal = claims.find(({ reason }) => reason);
		if (refusal) return declined(refusal.reason, refusal.important ? "always" : "once");
		if (speaking.length > 0 && claims.length === 0) return declined(`${protocol} does not work on ${route.api}`);
		return declined("this provider has no native compaction", "never");
	}

	/** The adapter that replays a saved checkpoint on a route, which need not be able to make one. */
	forReplaying(route: Route, protocol: string): Choice {
		const choice = this.forCompacting(route, protocol);
		if (choice.type === "adapter") return choice;
		const adapter = this.#speaking(route).find((one) => one.id === protocol && one.reads?.(route));
		return adapter ? { type: "adapter", adapter } : choice;
	}

	#speaking({ api }: Route): Adapter[] {
		return [...this.#thirdParty, ...builtInAdapters].filter(({ apis }) => apis.includes(api));
	}
}
