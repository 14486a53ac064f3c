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
