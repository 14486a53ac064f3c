import { Failure, kindOf } from "../../failure.ts";
import { modelName, type PiModel, routeKey } from "../../identity/route.ts";
import { isGateway } from "../../protocols/providers.ts";
import { type Declined, declined } from "../../storage/result.ts";
import { RouteMemory } from "../../storage/route-memory.ts";
import { saysUnsupported } from "../provider/provider-failure.ts";

const FAILURES_BEFORE_REST = 3;
const TIMEOUTS_BEFORE_REST = 2;
const REFUSALS_BEFORE_REST = 2;
const FIRST_COLLISION_MS = 15 * 60_000;
const FOR_A_WEEK = "for a week, or until /provider-compaction check passes";

/** What has lately happened on a route. */
export interface Recent {
	failures: number;
	timeouts: number;
	/** When turns were turned away while a request of ours was open. */
	collisions: number[];
	/** The size of its last checkpoint, without retained text. */
	checkpointTokens?: number;
}

/** What is known about routes. Resting one turns off only its native half. */
export class Routes {
	readonly #memory = new RouteMemory();
	readonly #recent: Map<string, Recent>;

	constructor(recentByRoute: Map<string, Recent>) {
		this.#recent = recentByRoute;
	}

	whyPaused(model: PiModel, protocol: string): Declined | undefined {
		const { failures, timeouts } = this.recent(model);
		const rest = (what: string): Declined =>
			declined(`native compaction ${what} in a row on ${modelName(model)}, and rests until restart or /reload`);
		if (failures >= FAILURES_BEFORE_REST) return rest(`failed ${failures} times`);
		if (timeouts >= TIMEOUTS_BEFORE_REST) return rest(`timed out ${timeouts} times`);

		// The user was told when these began.
		const status = this.#memory.get(routeKey(model, protocol), "unsupported");
		if (status)
			return declined(`this route answered ${protocol} with HTTP ${status}, so it rests ${FOR_A_WEEK}`, "never");
		if (!this.#refusesAlways(model)) return undefined;
		return declined(`this route keeps refusing its checkpoints, so it rests ${FOR_A_WEEK}`, "never");
	}

	recent(model: PiModel): Recent {
		const recent = this.#recent.get(routeKey(model)) ?? { failures: 0, timeouts: 0, collisions: [] };
		this.#recent.set(routeKey(model), recent);
		return recent;
	}

	noteCheckpoint(model: PiModel, protocol: string, tokens: number, builtOnCheckpoint: boolean): void {
		Object.assign(this.recent(model), { failures: 0, timeouts: 0, checkpointTokens: tokens });
		if (isGateway(model)) this.#memory.set(routeKey(model, protocol), "worked", 1);
		// The previous checkpoint has lasted until its successor.
		if (builtOnCheckpoint) this.#memory.set(routeKey(model), "refusals", undefined);
	}

	/** For a native call that failed on a route that otherwise answers. Returns the remedy, if it now rests for long. */
	noteFailure(model: PiModel, protocol: string, error: unknown): string | undefined {
		const key = routeKey(model, protocol);
		if (isGateway(model) && error instanceof Failure && saysUnsupported(error) && !this.#memory.get(key, "worked")) {
			this.#memory.set(key, "unsupported", error.status);
			return `It is not asked again ${FOR_A_WEEK}. To stop asking, set "protocol": "summary" for this provider`;
		}
		const recent = this.recent(model);
		if (kindOf(error) === "route") recent.failures++;
		recent.timeouts = kindOf(error) === "deadline" ? recent.timeouts + 1 : 0;
		return undefined;
	}

	/** Returns the remedy, if the route now rests. */
	noteRefusal(model: PiModel): string | undefined {
		this.#memory.set(routeKey(model), "refusals", (this.#memory.get(routeKey(model), "refusals") ?? 0) + 1);
		if (!this.#refusesAlways(model)) return undefined;
		return (
			`That keeps happening, so this route gets no checkpoint ${FOR_A_WEEK}. A gateway that pools accounts must ` +
			"keep a conversation on one of them (in LiteLLM, turn on encrypted_content_affinity)."
		);
	}

	noteBusy(model: PiModel): void {
		this.recent(model).collisions.push(Date.now());
	}

	/** One collision may have been an ordinary rate limit, so it counts only for a while. */
	isBusy(model: PiModel): boolean {
		const { collisions } = this.recent(model);
		return collisions.length > 1 || collisions.some((time) => Date.now() - time < FIRST_COLLISION_MS);
	}

	noteUnread(model: PiModel): void {
		this.#memory.set(routeKey(model), "unread", 1);
	}

	hasLeftUnread(model: PiModel): boolean {
		return this.#memory.get(routeKey(model), "unread") === 1;
	}

	/** A checkpoint was made, replayed and understood. */
	noteCheckPassed(model: PiModel, protocol: string): void {
		Object.assign(this.recent(model), { failures: 0, timeouts: 0 });
		this.#memory.set(routeKey(model, protocol), "worked", 1);
		this.#memory.set(routeKey(model, protocol), "unsupported", undefined);
		for (const fact of ["refusals", "unread"] as const) this.#memory.set(routeKey(model), fact, undefined);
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
		return (this.#memory.get(routeKey(model), "refusals") ?? 0) >= REFUSALS_BEFORE_REST;
	}
}
