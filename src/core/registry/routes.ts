import { Failure, kindOf } from "../../failure.ts";
import { modelName, type PiModel, routeKey } from "../../identity/route.ts";
import { type Declined, declined } from "../../storage/result.ts";
import { RouteMemory } from "../../storage/route-memory.ts";
import { saysUnsupported } from "../provider/provider-failure.ts";

const FAILURES_BEFORE_PAUSE = 3;
const TIMEOUTS_BEFORE_PAUSE = 2;
const REFUSALS_BEFORE_PAUSE = 2;
const FIRST_COLLISION_MS = 15 * 60_000;
const FOR_A_WEEK = "for a week, or until /provider-compaction check passes";

/** What has lately happened on a route. */
export interface Recent {
	failures: number;
	timeouts: number;
	/** The times at which a turn was rate-limited while a request of ours was open. */
	collisions: number[];
}

/** What is known about routes. Pausing one stops only its checkpoints. */
export class Routes {
	readonly #memory = new RouteMemory();
	readonly #recent: Map<string, Recent>;

	constructor(recentByRoute: Map<string, Recent>) {
		this.#recent = recentByRoute;
	}

	whyPaused(model: PiModel, protocol: string): Declined | undefined {
		const { failures, timeouts } = this.#recentOn(model);
		const pause = (what: string): Declined =>
			declined(`native compaction ${what} in a row on ${modelName(model)}, and is paused until restart or /reload`);
		if (failures >= FAILURES_BEFORE_PAUSE) return pause(`failed ${failures} times`);
		if (timeouts >= TIMEOUTS_BEFORE_PAUSE) return pause(`timed out ${timeouts} times`);

		// These pauses were announced when they began, so they get no further notice.
		const status = this.#memory.get(routeKey(model, protocol), "unsupported");
		if (status)
			return declined(
				`this provider answered ${protocol} with HTTP ${status}, so checkpoints are paused ${FOR_A_WEEK}`,
				"never",
			);
		if (!this.#refusesAlways(model)) return undefined;
		return declined(`this provider keeps refusing its checkpoints, so they are paused ${FOR_A_WEEK}`, "never");
	}

	#recentOn(model: PiModel): Recent {
		return this.#recent.getOrInsert(routeKey(model), { failures: 0, timeouts: 0, collisions: [] });
	}

	noteCheckpoint(
		model: PiModel,
		protocol: string,
		{ isVendor, builtOnCheckpoint }: Record<"isVendor" | "builtOnCheckpoint", boolean>,
	): void {
		Object.assign(this.#recentOn(model), { failures: 0, timeouts: 0 });
		if (!isVendor) this.#memory.set(routeKey(model, protocol), "worked", 1);
		// The provider accepted the previous checkpoint to the end, so its run of refusals is over.
		if (builtOnCheckpoint) this.#memory.set(routeKey(model), "refusals", undefined);
	}

	/**
	 * Notes a failed native call on a route that otherwise answers. Returns advice if the route is now paused for a week.
	 */
	noteFailure(model: PiModel, protocol: string, error: unknown, isVendor: boolean): string | undefined {
		const key = routeKey(model, protocol);
		if (!isVendor && error instanceof Failure && saysUnsupported(error) && !this.#memory.get(key, "worked")) {
			this.#memory.set(key, "unsupported", error.status);
			return `It is not asked again ${FOR_A_WEEK}. To stop asking, set "protocol": "summary" for this provider`;
		}
		const recent = this.#recentOn(model);
		if (kindOf(error) === "route") recent.failures++;
		recent.timeouts = kindOf(error) === "deadline" ? recent.timeouts + 1 : 0;
		return undefined;
	}

	/** Notes a refused checkpoint. Returns advice if the route is now paused. */
	noteRefusal(model: PiModel): string | undefined {
		this.#memory.set(routeKey(model), "refusals", (this.#memory.get(routeKey(model), "refusals") ?? 0) + 1);
		if (!this.#refusesAlways(model)) return undefined;
		return (
			`That keeps happening, so this model gets no checkpoint ${FOR_A_WEEK}. A gateway that pools accounts must ` +
			"keep a conversation on one of them (in LiteLLM, turn on encrypted_content_affinity)."
		);
	}

	noteBusy(model: PiModel): void {
		this.#recentOn(model).collisions.push(Date.now());
	}

	/** Whether our requests get in the way of turns. One collision may be an ordinary rate limit, so it soon expires. */
	isBusy(model: PiModel): boolean {
		const { collisions } = this.#recentOn(model);
		return collisions.length > 1 || collisions.some((time) => Date.now() - time < FIRST_COLLISION_MS);
	}

	noteCacheMiss(model: PiModel): void {
		this.#memory.set(routeKey(model), "uncached", 1);
	}

	missesCache(model: PiModel): boolean {
		return this.#memory.get(routeKey(model), "uncached") === 1;
	}

	/** The check has shown that a checkpoint can be made, replayed and understood, so every pause ends. */
	noteCheckPassed(model: PiModel, protocol: string): void {
		Object.assign(this.#recentOn(model), { failures: 0, timeouts: 0 });
		this.#memory.set(routeKey(model, protocol), "worked", 1);
		this.#memory.set(routeKey(model, protocol), "unsupported", undefined);
		this.#memory.set(routeKey(model), "refusals", undefined);
	}

	/** Whether the extension at this path answered when Pi last asked it to compact, if it has been asked. */
	compacts(path: string): boolean | undefined {
		const known = this.#memory.get(path, "compacts");
		return known === undefined ? undefined : known === 1;
	}

	noteCompacts(path: string, compacts: boolean): void {
		this.#memory.set(path, "compacts", Number(compacts));
	}

	#refusesAlways(model: PiModel): boolean {
		return (this.#memory.get(routeKey(model), "refusals") ?? 0) >= REFUSALS_BEFORE_PAUSE;
	}
}
