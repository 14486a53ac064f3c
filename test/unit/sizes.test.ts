import assert from "node:assert/strict";
import { test } from "node:test";
import { summarySize } from "../../src/core/policy/sizes.ts";

for (const [name, contextWindow, history, isAwaited, expected] of [
	["in the background", 272_000, 200_000, false, 6000],
	["when the user waits", 272_000, 200_000, true, 3000],
	["on a small window", 64_000, 40_000, false, 2560],
	["of a short history", 272_000, 10_000, false, 2500],
	["where the window is unknown", 0, 200_000, false, 6000],
]) {
	test(`a summary ${name} is asked to have ${expected} tokens`, () =>
		assert.equal(summarySize({ contextWindow }, history, isAwaited), expected));
}
