import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { onVirtualClock } from "../../bench/clock.ts";
import { startPi } from "../support/pi.ts";
import { providerError, sideRequests } from "../support/requests.ts";
import { SUMMARY_ROUTES } from "../support/routes.ts";

const limit = (seconds) => ({ ...providerError(429, "Slow down."), headers: { "retry-after": String(seconds) } });
const gapsOf = (requests) => requests.slice(1).map(({ receivedAt }, index) => receivedAt - requests[index].receivedAt);
/** Pi's own transcript does not hold our instruction. */
const oursOf = (pi) => sideRequests(pi).filter(({ raw }) => raw.includes("This message is automatic"));

/** Waiting takes no time in it. The cache is warm, and cheaper than a transcript. */
function scene(name, options, play) {
	test(name, (t) =>
		onVirtualClock(async (sleep) => {
			const pi = await startPi(t, { ...options, settings: { protocol: "summary", ...options.settings } });
			await pi.work(12, 1900);
			await play(pi, sleep);
		}),
	);
}

describe("a summary waits for Retry-After, and is then made from the cache", () => {
	// The AWS SDK makes three attempts of its own before it reports an error.
	const attemptsOf = (route) => (route === "bedrock" ? 3 : 1);
	for (const route of ["openai", "codex", "azure", "anthropic", ...SUMMARY_ROUTES]) {
		scene(`on ${route}`, { route }, async (pi) => {
			pi.emulator.fail("summary", limit(20), attemptsOf(route));
			assert.ok((await pi.compact()).fromHook);
			assert.deepEqual(
				sideRequests(pi).map(({ kind }) => kind),
				Array(attemptsOf(route) + 1).fill("summary"),
			);
			assert.ok(gapsOf(sideRequests(pi)).at(-1) >= 20_000, `${gapsOf(sideRequests(pi))}`);
		});
	}

	const retryInfo = { details: [{ "@type": "google.rpc.RetryInfo", retryDelay: "20s" }] };
	for (const [name, route, fault] of [
		["in milliseconds", "azure", { status: 429, headers: { "retry-after-ms": "20000" } }],
		["in the body, as Google does", "google", providerError(429, "Slow down.", retryInfo)],
		["beside an outage", "completions", { ...limit(20), status: 503 }],
	]) {
		scene(`when it is given ${name}`, { route }, async (pi) => {
			pi.emulator.fail("summary", fault, 1);
			assert.ok((await pi.compact()).fromHook);
			assert.ok(gapsOf(pi.emulator.all("summary"))[0] >= 20_000);
		});
	}
});

describe("no transcript of ours is tried after", () => {
	const block = { route: "anthropic", settings: { protocol: "auto" } };
	for (const [name, options, kind, fault, attempts] of [
		["a rate limit that lasts", { route: "completions" }, "summary", limit(5), 3],
		["a Retry-After that is too long to wait for", { route: "completions" }, "summary", limit(3600), 1],
		["an outage", { route: "openai" }, "summary", { status: 503 }, 3],
		["a rate limit on Claude's block", block, "native", limit(5), 3],
	]) {
		scene(name, options, async (pi) => {
			pi.emulator.fail(kind, fault);
			await pi.compact();
			assert.deepEqual(
				oursOf(pi).map((request) => request.kind),
				Array(attempts).fill(kind),
			);
		});
	}
});

describe("a transcript in pieces", () => {
	const options = { route: "openai", windows: { completions: 12_000 }, settings: { prepareAhead: false } };

	scene("sends no further piece during the pause", options, async (pi, sleep) => {
		await pi.chat(50);
		await pi.use("completions");
		pi.emulator.fail("transcript", limit(20), 1);
		pi.emulator.fail("transcript", { hold: sleep(5000) }, 3);
		assert.ok((await pi.compact()).fromHook);
		const [first, ...others] = pi.emulator.all("transcript");
		assert.ok(others.length > 5);
		assert.ok(others.slice(3).every(({ receivedAt }) => receivedAt - first.receivedAt >= 20_000));
	});

	scene("is not cut smaller by a rate limit that speaks of tokens", { route: "completions" }, async (pi) => {
		pi.emulator.fail("summary", { status: 400 });
		pi.emulator.fail("transcript", providerError(429, "Too many tokens, please wait."), 3);
		await pi.compact();
		assert.equal(oursOf(pi).filter(({ kind }) => kind === "transcript").length, 3);
	});
});
