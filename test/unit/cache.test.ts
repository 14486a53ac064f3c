import assert from "node:assert/strict";
import { test } from "node:test";
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { getModel } from "@earendil-works/pi-ai/compat";
import { whyUncached } from "../../src/core/policy/cache.ts";
import { declined } from "../../src/storage/result.ts";
import { priced } from "../../src/usage.ts";

const MINUTE = 60_000;
const FREE = { ...getModel("zai", "glm-5.3"), cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
const GATEWAY = { ...FREE, baseUrl: "https://gateway.example/v1" };

/** Why the first of some replies, given at these minutes, would miss the cache a minute after the last. */
function whyFirstMisses(model, cacheRead, minutes, refreshes = []) {
	const usage = priced(model, { cacheRead, input: 10_000 - cacheRead });
	const steps = minutes.map((at) => ({ message: { ...fauxAssistantMessage("", { timestamp: at * MINUTE }), usage } }));
	const entries = [
		...steps.map(({ message }) => ({ type: "message", message })),
		...refreshes.map((at) => ({ type: "usage", kind: "cache_warm", timestamp: new Date(at * MINUTE).toISOString() })),
	];
	const now = (minutes.at(-1) + 1) * MINUTE;
	const route = { modelId: model.id };
	return whyUncached(
		{ model, route, steps, branch: { entries }, now, lastRequestAt: 0, native: declined("") },
		steps[0],
	);
}

test("a gateway without prices is not expected to have a cache until it shows a hit", () => {
	assert.match(whyFirstMisses(GATEWAY, 0, [1, 2]), /not reported a cache hit/);
	assert.equal(whyFirstMisses(GATEWAY, 9000, [1, 2]), undefined);
});

test("a cached system prompt is no hit", () => assert.match(whyFirstMisses(GATEWAY, 1500, [1, 2]), /not reported/));

test("a local server is expected to have one", () =>
	assert.equal(whyFirstMisses({ ...FREE, baseUrl: "http://localhost:8080" }, 0, [1, 2]), undefined));

test("a request from before a break stays expired, unless Pi kept it warm", () => {
	assert.match(whyFirstMisses(GATEWAY, 9000, [1, 9]), /expired/);
	assert.equal(whyFirstMisses(GATEWAY, 9000, [1, 9], [5.5]), undefined);
});
