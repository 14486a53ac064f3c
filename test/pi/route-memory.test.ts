import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { startPi } from "../support/pi.ts";
import { assertRecalls, providerError } from "../support/requests.ts";

const FILE = "pi-provider-compaction-routes.json";
const DAY_MS = 24 * 3_600_000;
const NOT_FOUND = { status: 404, body: { detail: "Not Found" } };

/** Compacts once more, and says how many native requests that took. */
async function uploads(pi) {
	const before = pi.emulator.all("native").length;
	await pi.chat(4);
	assert.ok((await pi.compact()).fromHook);
	return pi.emulator.all("native").length - before;
}

async function withoutEndpoint(t, fault = NOT_FOUND, options = {}) {
	const pi = await startPi(t, { route: "gateway", ...options });
	pi.emulator.fail("native", fault);
	assert.equal(await uploads(pi), 1);
	return pi;
}

describe("a gateway whose endpoint has never worked", () => {
	const answers = {
		404: NOT_FOUND,
		401: providerError(401, "This key may not use sk-gateway-s3cret here."),
		'a 500 that says "not supported"': providerError(500, "compact_responses is not supported for this provider"),
	};
	for (const [name, fault] of Object.entries(answers)) {
		test(`is tried once, with one notice, and keeps the cached summary: ${name}`, async (t) => {
			const pi = await withoutEndpoint(t, fault);
			assert.equal(await uploads(pi), 0);
			await pi.restart();
			assert.equal(await uploads(pi), 0);

			assert.deepEqual([pi.emulator.all("summary").length, pi.emulator.all("transcript").length], [3, 0]);
			assert.equal(pi.notices.length, 1, pi.notices.join("\n"));
			assert.match(pi.notices[0], /\/provider-compaction check/);
			assert.match(pi.notices[0], /"protocol": "summary"/);
			assert.match(await pi.command("ledger"), new RegExp(fault.status));
			assert.doesNotMatch(readFileSync(join(pi.home.agentDir, FILE), "utf8"), /s3cret|FACT|fox/);
		});
	}

	test("is tried again once `check` has passed, and not after it has failed", async (t) => {
		const pi = await withoutEndpoint(t);
		await pi.command("check");
		assert.equal(await uploads(pi), 0);

		pi.emulator.recover();
		assert.match(await pi.command("check"), /Recall +passed/);
		await pi.restart();
		assert.equal(await uploads(pi), 1);
		assert.ok(pi.compactions.at(-1).details.checkpoint);
	});

	test("is tried again after about a week", async (t) => {
		const pi = await withoutEndpoint(t);
		t.mock.timers.enable({ apis: ["Date"], now: Date.now() });
		for (const [days, expected] of [
			[5, 0],
			[4, 1],
		]) {
			t.mock.timers.tick(days * DAY_MS);
			await pi.restart();
			assert.equal(await uploads(pi), expected);
		}
	});

	test("says nothing about another gateway, or about the same one at another address", async (t) => {
		const pi = await withoutEndpoint(t);
		pi.emulator.recover();
		await pi.use("secondGateway");
		assert.equal(await uploads(pi), 1);

		const baseUrl = `${pi.emulator.url}/moved/v1`;
		pi.home.edit("models.json", ({ providers }) => Object.assign(providers.gateway, { baseUrl }));
		await pi.restart();
		await pi.use("gateway");
		assert.equal(await uploads(pi), 1);
	});

	test("leaves no key in the file, also where the address holds one", async (t) => {
		const prepare = (home, { url }) =>
			home.edit("models.json", ({ providers }) =>
				Object.assign(providers.gateway, { baseUrl: `${url}/gateway/s3cret-path/v1`, headers: { "x-team": "s3cret" } }),
			);
		const pi = await withoutEndpoint(t, providerError(404, "No route /gateway/s3cret-path/v1."), { prepare });
		assert.doesNotMatch(readFileSync(join(pi.home.agentDir, FILE), "utf8"), /s3cret/);
		pi.notices.length = 0;
	});
});

describe("an outage is not remembered", () => {
	const cases = {
		"on a gateway that has worked": { route: "gateway", fault: NOT_FOUND, hasWorked: true },
		"on a gateway that is merely down": { route: "gateway", fault: { status: 503 } },
		"on a vendor's own provider": { route: "azure", fault: NOT_FOUND },
	};
	for (const [name, { route, fault, hasWorked }] of Object.entries(cases)) {
		test(name, async (t) => {
			const pi = await startPi(t, { route, settings: { maxRetries: 0 } });
			if (hasWorked) await uploads(pi);
			await pi.restart();
			pi.emulator.fail("native", fault);
			for (let round = 0; round < 4; round++) await uploads(pi);

			pi.emulator.recover();
			await pi.restart();
			await uploads(pi);
			assert.ok(pi.compactions.at(-1).details.checkpoint);
		});
	}
});

describe("a file that cannot be used costs nothing but the memory", () => {
	const damages = {
		"cut short": (home) => home.write(FILE, '{"gateway": {'),
		"of another shape": (home) => home.write(FILE, [null, 7]),
		null: (home) => home.write(FILE, "null"),
		"not text": (home) => home.write(FILE, new Uint8Array([0, 255, 254, 0])),
		unwritable: (home) => mkdirSync(join(home.agentDir, FILE, "inside"), { recursive: true }),
	};
	for (const [name, prepare] of Object.entries(damages)) {
		test(name, async (t) => {
			const pi = await withoutEndpoint(t, NOT_FOUND, { prepare });
			assert.equal(await uploads(pi), 0);
			assert.equal(pi.notices.length, 1);

			await pi.use("openai");
			pi.emulator.recover();
			await uploads(pi);
			assert.ok((await pi.prompt()).hasCheckpoint);
		});
	}
});

describe("a pool of accounts that refuses checkpoints on replay", () => {
	async function buy(pi, isRefused) {
		const bought = await uploads(pi);
		if (isRefused) pi.emulator.vault.rotate();
		await assertRecalls(pi, ["FACT-1"]);
		return bought;
	}

	test("is paused after two refusals in a row, with the remedy", async (t) => {
		const pi = await startPi(t, { route: "gateway" });
		const bought = [];
		for (let round = 0; round < 5; round++) bought.push(await buy(pi, true));
		assert.deepEqual(bought, [1, 1, 0, 0, 0]);
		assert.equal(pi.notices.filter((notice) => notice.includes("encrypted_content_affinity")).length, 1);
	});

	test("is not paused by refusals with an accepted checkpoint between them", async (t) => {
		const pi = await startPi(t, { route: "gateway" });
		for (const isRefused of [true, false, true, false]) assert.equal(await buy(pi, isRefused), 1);
	});
});
