import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { bury } from "../support/past.ts";
import { besidePi } from "../support/pi.ts";
import { readIn } from "../support/requests.ts";

const REMINDER = "The plan is in plan.md.";

/** Adds a reminder to the first list of messages that it is shown after a start or a compaction. */
function remindsOnce(api) {
	let isOwed = false;
	for (const event of ["session_start", "session_compact"]) {
		api.on(event, () => {
			isOwed = true;
		});
	}
	api.on("context", ({ messages }) => {
		if (!isOwed) return undefined;
		isOwed = false;
		return { messages: [...messages, { role: "user", content: REMINDER, timestamp: Date.now() }] };
	});
}

describe("what a context hook adds only once reaches the model after a compaction, and after a restart", () => {
	for (const route of ["openai", "completions"]) {
		for (const order of ["before", "after"]) {
			test(`on ${route}, if it loads ${order} this extension`, async (t) => {
				await besidePi(t, { route, [order]: [remindsOnce] }, async (pi) => {
					await pi.prompt("Keep to the plan.");
					await bury(pi);
					assert.ok(readIn(await pi.prompt()).includes(REMINDER));
					await pi.restart();
					assert.ok(readIn(await pi.prompt()).includes(REMINDER));
				});
			});
		}
	}
});
