import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { besidePi, startPi } from "../support/pi.ts";
import { providerError } from "../support/requests.ts";

describe("a spent quota is tried once", () => {
	const quota = providerError(429, "You exceeded your current quota.", { code: "insufficient_quota" });
	for (const route of ["openai", "gateway", "anthropic", "completions"]) {
		test(`on ${route}`, async (t) => {
			const { ours, alone } = await besidePi(t, { route }, async (pi) => {
				await pi.chat();
				const kinds = ["native", "summary", "transcript"];
				for (const kind of kinds) pi.emulator.fail(kind, quota);
				await assert.rejects(pi.compact());
				return Object.fromEntries(kinds.map((kind) => [kind, pi.emulator.all(kind).length]));
			});
			assert.ok(ours.native <= 1 && ours.summary <= 1, JSON.stringify(ours));
			assert.ok(ours.transcript <= alone.transcript, JSON.stringify({ ours, alone }));
		});
	}

	test("and the route makes a checkpoint again when it has been topped up", async (t) => {
		const pi = await startPi(t, { route: "gateway" });
		await pi.chat();
		for (const kind of ["native", "summary", "transcript"]) pi.emulator.fail(kind, quota);
		await assert.rejects(pi.compact());
		pi.emulator.recover();
		assert.ok((await pi.compact()).details.checkpoint);
	});
});

describe("an error in the stream is retried exactly where Pi retries a turn", () => {
	const errors = {
		slow_down: [true, "Your request rate increased too quickly.", { code: "slow_down" }],
		upstream_error: [true, "upstream SSE stream failed", { code: "upstream_error" }],
		"server_error with a null code": [true, "An error occurred. You can retry your request.", { type: "server_error" }],
		invalid_prompt: [false, "This prompt was flagged.", { code: "invalid_prompt" }],
	};
	for (const [name, [isRetried, message, fields]] of Object.entries(errors)) {
		test(name, async (t) => {
			const pi = await startPi(t);
			const fault = { ...providerError(400, message, fields), inStream: true };
			pi.emulator.fail("turn", fault, 1);
			await pi.tryPrompt("Go on.");
			const attemptsOfTurn = pi.emulator.all("turn").length;
			assert.equal(attemptsOfTurn, isRetried ? 2 : 1);

			await pi.chat();
			for (const kind of ["native", "summary"]) pi.emulator.fail(kind, fault, 1);
			const { details } = await pi.compact();
			assert.equal(pi.emulator.all("native").length, attemptsOfTurn);
			assert.equal(pi.emulator.all("summary").length, attemptsOfTurn);
			assert.equal(Boolean(details.checkpoint), isRetried);
		});
	}
});
