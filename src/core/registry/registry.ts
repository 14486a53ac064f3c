import type { Adapter, Route } from "../../contract.ts";
import { lazy } from "../../lazy.ts";
import type { Choice } from "../policy/snapshot.ts";

const builtIns = lazy(async () => (await import("../../protocols/index.ts")).builtInAdapters);
const thirdParty = lazy(() => import("./third-party.ts"));

/** What has lately happened on a route. */
export interface Recent {
	failures: number;
	timeouts: number;
	/** When turns were turned away while a request of ours was open. */
	collisions: number[];
	/** The size of its last checkpoint, without retained text. */
	checkpointTokens?: number;
}

/** At module level because it outlasts `/new` and `/resume`, which make a new session. A restart or `/reload` clears it. */
export const recentByRoute = new Map<string, Recent>();

/** The adapters, ours and third parties'. */
export class Registry {
	readonly #thirdParty: Adapter[] = [];
	/** Settles when every adapter offered so far has been accepted or refused. */
	admitted: Promise<void> = Promise.resolve();

	offer(candidate: unknown, report: (problem: string) => void): void {
		this.admitted = this.admitted.then(async () => {
			const { admit } = await thirdParty();
			try {
				this.#thirdParty.push(admit(candidate, await this.ids()));
			} catch (error) {
				report(`An adapter was refused: ${error instanceof Error ? error.message : error}.`);
			}
		});
	}

	async ids(): Promise<string[]> {
		return [...new Set([...(await builtIns()), ...this.#thirdParty].map((adapter) => adapter.id))];
	}

	/** The adapter that makes a route's checkpoints: the named one, or under `auto` the best claim, third parties first. */
	async maker(route: Route, protocol: string): Promise<Choice> {
		const unclaimed = { priority: -1, reason: undefined, important: false };
		const claims = (await this.#speaking(route)).map((adapter) => ({
			adapter,
			...unclaimed,
			...adapter.claims(route),
		}));
		const eligible = claims.filter(({ adapter }) => protocol === "auto" || adapter.id === protocol);
		const usable = eligible.filter(({ priority }) => (protocol === "auto" ? priority > 0 : priority >= 0));
		usable.sort((first, second) => second.priority - first.priority);
		const best = usable.find(({ adapter }) => this.#thirdParty.includes(adapter)) ?? usable[0];
		if (best) return { type: "adapter", adapter: best.adapter };

		const refusal = eligible.find(({ reason }) => reason);
		const isInstalled = protocol === "auto" || (await this.ids()).includes(protocol);
		const misfit = claims.length > 0 && eligible.length === 0 ? `${protocol} does not work on ${route.api}` : undefined;
		const reason = refusal?.reason ?? (isInstalled ? misfit : `no adapter for ${protocol} is installed`);
		return { type: "declined", reason, notice: refusal?.important ? "always" : "once" };
	}

	/** The adapter that replays a saved checkpoint on a route, which need not be able to make one. */
	async reader(route: Route, protocol: string): Promise<Choice> {
		const maker = await this.maker(route, protocol);
		if (maker.type === "adapter") return maker;
		const adapter = (await this.#speaking(route)).find((one) => one.id === protocol && one.reads?.(route));
		return adapter ? { type: "adapter", adapter } : maker;
	}

	async #speaking({ api }: Route): Promise<Adapter[]> {
		return [...this.#thirdParty, ...(await builtIns())].filter(({ apis }) => apis.includes(api));
	}
}
