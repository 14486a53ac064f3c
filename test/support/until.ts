import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export async function until(condition) {
	const deadline = performance.now() + 30_000;
	while (!condition()) {
		assert.ok(performance.now() < deadline, `still waiting for ${condition}`);
		await sleep(5);
	}
}
