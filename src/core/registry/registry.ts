import type { Adapter, Route } from "../../contract.ts";
import { lazy } from "../../lazy.ts";
import type { Declined } from "../../storage/result.ts";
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
		const claims = (await this.#speaking(route)).map((item) => ({
			...item,
			priority: -1,
			reason: undefined,
			important: false,
			...item.adapter.claims(route),
		}));
		const eligible = claims.filter(({ adapter }) => protocol === "auto" || adapter.id === protocol);
		const [best] = eligible
			.filter(({ priority }) => (protocol === "auto" ? priority > 0 : priority >= 0))
			.sort((first, second) => first.rank - second.rank || second.priority - first.priority);
		if (best) return { type: "adapter", adapter: best.adapter };

		const decline = (reason: string | undefined, notice: Declined["notice"] = "once"): Declined => ({
			type: "declined",
			reason,
			notice,
		});
		const refusal = eligible.find(({ reason }) => reason);
		if (refusal) return decline(refusal.reason, refusal.important ? "always" : "once");
		if (protocol !== "auto" && !(await this.ids()).includes(protocol))
			return decline(`no adapter for ${protocol} is installed`);
		return decline(
			claims.length > 0 && eligible.length === 0 ? `${protocol} does not work on ${route.api}` : undefined,
		);
	}

	/** The adapter that replays a saved checkpoint on a route, which need not be able to make one. */
	async reader(route: Route, protocol: string): Promise<Choice> {
		const maker = await this.maker(route, protocol);
		if (maker.type === "adapter") return maker;
		const found = (await this.#speaking(route)).find(
			({ adapter }) => adapter.id === protocol && adapter.reads?.(route),
		);
		return found ? { type: "adapter", adapter: found.adapter } : maker;
	}

	async #speaking({ api }: Route): Promise<{ adapter: Adapter; rank: number }[]> {
		return [this.#thirdParty, await builtIns()].flatMap((adapters, rank) =>
			adapters.filter((adapter) => adapter.apis.includes(api)).map((adapter) => ({ adapter, rank })),
		);
	}
}
