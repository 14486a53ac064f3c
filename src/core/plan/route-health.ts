const FAILURES_BEFORE_REST = 3;

/** At module level because a rest outlasts `/new` and `/resume`, which make a new session. */
const failuresInARow = new Map<string, number>();

export function noteRouteResult(route: string, succeeded: boolean): void {
	failuresInARow.set(route, succeeded ? 0 : (failuresInARow.get(route) ?? 0) + 1);
}

export function whyResting(route: string): string | undefined {
	if ((failuresInARow.get(route) ?? 0) < FAILURES_BEFORE_REST) return undefined;
	return `native compaction failed ${FAILURES_BEFORE_REST} times in a row on ${route}, and rests until restart or /reload`;
}

export function forgetRouteFailures(): void {
	failuresInARow.clear();
}
