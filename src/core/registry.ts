import type { Adapter, Route } from "../contract.ts";
import { lazy } from "../lazy.ts";

const thirdParty = lazy(() => import("./third-party.ts"));

/** Why a compaction gets no checkpoint. Without a reason there is nothing that the user needs to hear. */
export interface Declined {
	reason?: string | undefined;
	important?: boolean | undefined;
	/** Another extension has been told to compact. */
	isOverride?: boolean;
}

export type Choice = { adapter: Adapter } | Declined;

export class Registry {
	readonly #builtIns: () => Promise<readonly Adapter[]>;
	readonly #report: (problem: string) => void;
	readonly #thirdParty: Adapter[] = [];
	/** Settles when every adapter offered so far has been accepted or refused. */
	admitted: Promise<void> = Promise.resolve();

	constructor(builtIns: () => Promise<readonly Adapter[]>, report: (problem: string) => void) {
		this.#builtIns = builtIns;
		this.#report = report;
	}

	offer(candidate: unknown): void {
		this.admitted = this.admitted.then(async () => {
			const { admit } = await thirdParty();
			try {
				this.#thirdParty.push(admit(candidate, await this.ids()));
			} catch (error) {
				this.#report(`An adapter was refused: ${error instanceof Error ? error.message : error}.`);
			}
		});
	}

	async ids(): Promise<string[]> {
		return [...new Set([...(await this.#builtIns()), ...this.#thirdParty].map((adapter) => adapter.id))];
	}

	/** The adapter for a route: the named protocol, or under `auto` the best claim, third parties first. */
	async choose(route: Route, protocol: string): Promise<Choice> {
		const claims = [this.#thirdParty, await this.#builtIns()].flatMap((adapters, rank) =>
			adapters
				.filter((adapter) => adapter.apis.includes(route.api))
				.map((adapter) => ({ adapter, rank, priority: -1, reason: undefined, ...adapter.claims(route) })),
		);
		const eligible = claims.filter(({ adapter }) => protocol === "auto" || adapter.id === protocol);
		const [best] = eligible
			.filter(({ priority }) => (protocol === "auto" ? priority > 0 : priority >= 0))
			.sort((first, second) => first.rank - second.rank || second.priority - first.priority);
		if (best) return { adapter: best.adapter };

		const refusal: Declined | undefined = eligible.find(({ reason }) => reason);
		if (refusal) return { reason: refusal.reason, important: refusal.important };
		if (protocol !== "auto" && !(await this.ids()).includes(protocol)) {
			return { reason: `no adapter for ${protocol} is installed` };
		}
		return claims.length > 0 && eligible.length === 0 ? { reason: `${protocol} does not work on ${route.api}` } : {};
	}
}
