import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createExtension } from "../../src/extension.ts";
import { VENDOR_DOMAINS } from "../../src/protocols/vendors.ts";
import { startPi } from "../support/pi.ts";
import { numbersIn, rowOf } from "../support/reports.ts";
import { providerError } from "../support/requests.ts";
import { NATIVE_ROUTES, ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";

describe("check", () => {
	for (const route of NATIVE_ROUTES) {
		test(`passes on ${route}, apart from the conversation, and its cost is recorded`, async (t) => {
			const pi = await startPi(t, { route });
			const facts = await pi.chat(2);
			const report = await pi.command("check");

			assert.deepEqual(report.match(/\w+(?= {2,}passed)/g), ["Connect", "Compact", "Replay", "Recall"]);
			assert.doesNotMatch(report, /s3cret|FACT-|CHECK-|127\.0\.0\.1/);
			assert.doesNotMatch(pi.emulator.last("native").raw + pi.emulator.last().raw, /FACT-/);
			const billed = (part) =>
				pi.branch.reduce((sum, entry) => sum + (entry.kind === "compaction_check" ? part(entry.usage) : 0), 0);
			const [cost, cached] = [billed((usage) => usage.cost.total), billed((usage) => usage.cacheRead)];
			assert.ok(cost > 0);
			if (ROUTES[route].credential.type === "oauth") {
				const fresh = billed((usage) => usage.totalTokens) - cached;
				const [shownCached, shownFresh] = numbersIn(report, "Cost");
				assert.ok(Math.abs(shownCached - cached) <= cached / 200 && Math.abs(shownFresh / fresh - 1) < 0.005, report);
			} else assert.equal(rowOf(report, "Cost"), `$${cost.toFixed(4)}`);
			const next = await pi.prompt("recall");
			assert.equal(pi.session.getLastAssistantText(), `I recall: ${facts.join(" ")}`, next.raw);
		});
	}

	const rejectedKey = { status: 401, body: { error: { message: "Incorrect API key: sk-gateway-s3cret" } } };
	const failures = [
		["native", { status: 404 }, /Compact +failed: HTTP 404.*\n +To fix it +set another "protocol"/],
		["native", rejectedKey, /Compact +failed: HTTP 401: Incorrect API key: \[hidden\]\n +To fix it +run \/login/],
		["native", { respond() {} }, /failed: no answer within.*\n.*raise "requestTimeoutMs"/],
		["turn", { status: 400 }, /Compact +passed \(\$.*\n +Replay +failed: .*Emulated failure/],
		["turn", { answer: { text: "No idea." } }, /Recall +failed: the model did not recall/],
	];
	for (const [kind, fault, expected] of failures) {
		test(`reports ${expected.source.slice(0, 40)}`, async (t) => {
			const pi = await startPi(t, { route: "gateway", settings: { requestTimeoutMs: 1500 } });
			pi.emulator.fail(kind, fault);
			assert.match(await pi.command("check"), expected);
		});
	}

	test("counts the summary's cost when the checkpoint fails first", async (t) => {
		const pi = await startPi(t, { route: "gateway" });
		pi.emulator.fail("native", { status: 404, body: "no such route" });
		pi.emulator.fail("summary", { hold: until(() => pi.emulator.all("native").length > 0).then(() => sleep(200)) });
		assert.match(await pi.command("check"), /Compact +failed: HTTP 404/);
		assert.ok(pi.branch.some(({ kind, usage }) => kind === "compaction_check" && usage.output > 0));
	});

	test("is cancelled when the session ends", async (t) => {
		const pi = await startPi(t);
		pi.emulator.hold("native");
		const checking = pi.command("check");
		await until(() => pi.emulator.all("native").length === 1);
		await pi.runtime.newSession();
		assert.equal(await checking, undefined);
		await until(() => pi.emulator.last("native").abandoned);
	});

	test("names the opt-in under Sign in with ChatGPT, and checks the summary alone", async (t) => {
		const pi = await startPi(t, { route: "chatgpt", settings: { providers: {} } });
		assert.match(await pi.command("check"), /Protocol +summary, because .*"context-management".*Recall +passed/s);
		assert.deepEqual(
			pi.emulator.exchanges.map(({ kind }) => kind),
			["turn", "summary"],
		);
	});
});

describe("check runs compactionModel", () => {
	const [SOL, LUNA] = ["gpt-6.2-sol", "gpt-6-luna"];
	const asked = (pi) => pi.emulator.exchanges.map(({ kind, model }) => `${kind} ${model}`).sort();
	const cases = [
		["codex", LUNA, [`native ${LUNA}`, `transcript ${LUNA}`, `turn ${SOL}`]],
		["openai", LUNA, [`native ${SOL}`, `transcript ${LUNA}`, `turn ${SOL}`]],
		["completions", "glm-5.3-flash", ["transcript glm-5.3-flash", "turn glm-5.3"]],
	];
	for (const [route, compactionModel, expected] of cases) {
		test(`as a compaction would on ${route}`, async (t) => {
			const pi = await startPi(t, { route, settings: { compactionModel } });
			assert.match(await pi.command("check"), /The check passed/);
			assert.deepEqual(asked(pi), expected);
		});
	}

	test("and names the setting if that fails", async (t) => {
		const pi = await startPi(t, { settings: { compactionModel: LUNA } });
		pi.emulator.fail("transcript", providerError(404, "No access to this model."));
		assert.match(await pi.command("check"), /check failed.*No access.*try without "compactionModel"/s);
	});
});

describe("check says what daily use does", () => {
	const throughGateway = { route: "anthropic", extension: createExtension(VENDOR_DOMAINS) };
	const cases = {
		"at the vendor": [{}, /^the model gets a checkpoint$/],
		"at a gateway": [{ route: "gateway" }, /a checkpoint, and the summary too/],
		"for Claude at a gateway": [throughGateway, /^the model gets a text summary$/],
		"for Claude at a gateway that the user trusts": [
			{ ...throughGateway, settings: { protocol: "anthropic-compaction" } },
			/^the model gets a checkpoint$/,
		],
	};
	for (const [name, [options, expected]] of Object.entries(cases)) {
		test(name, async (t) => {
			const pi = await startPi(t, options);
			const report = await pi.command("check");
			assert.match(rowOf(report, "Daily use"), expected);
			const triedCheckpoint = pi.emulator.all("native").length > 0;
			await pi.chat();
			await pi.compact();
			assert.equal(Boolean((await pi.prompt()).hasCheckpoint), triedCheckpoint);
			if (!triedCheckpoint) assert.match(rowOf(report, "Protocol"), /set "protocol": "anthropic-compaction"/);
		});
	}

	test("and tries the checkpoint even while the extension is switched off", async (t) => {
		const pi = await startPi(t, { settings: { enabled: false } });
		assert.match(await pi.command("check"), /Replay +passed.*Daily use +none, because "enabled" is false/s);
	});
});
