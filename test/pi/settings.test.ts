import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";
import { MAIN_ROUTES, ROUTES } from "../support/routes.ts";

const FILE = "pi-provider-compaction.json";
const withFile = (t, content) => startPi(t, { prepare: (home) => home.write(FILE, content) });
const inProject = (home, content) => home.write(join(home.cwd, ".pi", FILE), content);

/** The settings that differ from the defaults, as the status command lists them. */
async function changed(pi) {
	return (await pi.command("ledger")).match(/\w+ = ("[^"]*"|\w+)/g)?.sort() ?? [];
}

test("a file that cannot be read gets one message naming it and the cause", async (t) => {
	const pi = await withFile(t, '{ "notify": true,\n"compactAt": 200,000 }');
	assert.ok(pi.notices[0].includes(join(pi.home.agentDir, FILE)));
	assertNotices(pi, /is ignored: it is not JSON: line 2 has 200,000 without quotes/);
	assert.deepEqual(await changed(pi), []);
});

describe("a value that does not fit this Pi gets one message, and the other keys still apply", () => {
	const cases = [
		['"protocol": "v2"', /"protocol" must be auto, summary, none or one of remote-v2, responses-compact/],
		// Twice the 1,000 tokens that this Pi keeps, and room to work.
		['"compactAt": "soon"', /"compactAt" must be false, .* the least that will do is 22000 tokens/],
		['"providers": { "antropic": {} }', /"providers.antropic" names no provider or model. The nearest is "anthropic"/],
		['"providers": { "OpenAI": {} }', /The nearest is "openai"/],
		['"providers": { "copilot": {} }', /The nearest is "github-copilot"/],
		['"providers": { "other-1": {} }', /The nearest is "other\/other-1"/],
		['"providers": { "openai/gpt-6.2-sool": {} }', /The nearest is "openai\/gpt-6.2-sol"/],
	];
	for (const [member, message] of cases) {
		test(member, async (t) => {
			const pi = await withFile(t, `{ ${member}, "notify": true }`);
			assertNotices(pi, message);
			assert.deepEqual(await changed(pi), ["notify = true"]);
		});
	}
});

for (const route of MAIN_ROUTES) {
	test(`on ${route} a project's file applies only once the user has trusted the project, and then key by key`, async (t) => {
		const prepare = (home) => inProject(home, { maxRetries: 7 });
		const pi = await startPi(t, { route, settings: { maxRetries: 1, notify: true }, prepare });
		assertNotices(pi, /is ignored until you trust this project/);
		assert.deepEqual(await changed(pi), ["maxRetries = 1", "notify = true"]);

		new ProjectTrustStore(pi.home.agentDir).set(pi.home.cwd, true);
		await pi.session.reload();
		assert.deepEqual(await changed(pi), ["maxRetries = 7", "notify = true"]);
		assertNotices(pi);
	});
}

test("a project's instructions count only once the user has trusted the project", async (t) => {
	const prepare = (home) =>
		inProject(home, { instructions: "THEIRS", providers: { openai: { instructions: "THEIRS" } } });
	const pi = await startPi(t, { settings: { instructions: "MINE" }, prepare });
	assertNotices(pi, /is ignored until you trust this project/);
	assert.deepEqual(await changed(pi), ['instructions = "MINE"']);
	await pi.chat();
	await pi.compact();
	assert.doesNotMatch(JSON.stringify(pi.emulator.all("summary")) + pi.file, /THEIRS/);
	assert.match(pi.emulator.last("summary").raw, /MINE/);

	new ProjectTrustStore(pi.home.agentDir).set(pi.home.cwd, true);
	await pi.session.reload();
	assert.deepEqual(await changed(pi), ['instructions = "THEIRS"']);
});

test("the narrower scope wins, and the environment wins over all", async (t) => {
	const providers = { "openai/gpt-6.2-sol": { maxRetries: 3 }, openai: { maxRetries: 2, notify: true } };
	const pi = await startPi(t, { settings: { maxRetries: 1, providers }, env: { PI_PROVIDER_COMPACTION_NOTIFY: "0" } });
	assert.deepEqual(await changed(pi), ["maxRetries = 3", "notify = false"]);
	await pi.use("openai", "gpt-6-luna");
	assert.deepEqual(await changed(pi), ["maxRetries = 2", "notify = false"]);
	await pi.use("codex");
	assert.deepEqual(await changed(pi), ["maxRetries = 1", "notify = false"]);
});

test("a variable that is neither on nor off is reported", async (t) => {
	const pi = await startPi(t, { env: { PI_PROVIDER_COMPACTION_ENABLED: "maybe" } });
	assertNotices(pi, /PI_PROVIDER_COMPACTION_ENABLED must be 1, true, 0 or false/);
});

for (const route of MAIN_ROUTES) {
	const switches = {
		'protocol "none"': { between: (pi) => pi.home.write(FILE, { protocol: "none" }) },
		"the environment": { env: { PI_PROVIDER_COMPACTION_ENABLED: "false" } },
		'"enabled" for this provider': {
			between: (pi) => pi.home.write(FILE, { providers: { [ROUTES[route].provider]: { enabled: false } } }),
			replays: true,
		},
	};
	for (const [name, { between, env, replays }] of Object.entries(switches)) {
		test(`on ${route}, switched off by ${name}, no native request is made`, async (t) => {
			const pi = await startPi(t, { route, settings: { notify: true } });
			const facts = await pi.chat();
			await pi.compact();
			assertNotices(pi, / to .*, waited /);
			await pi.restart({ between: () => between?.(pi), env });
			(replays ? assertOnCheckpoint : assertOnSummary)(await pi.prompt(), facts);

			await pi.work(20, 12_000);
			assert.ok(!pi.compactions[1].fromHook);
			assert.equal(pi.emulator.all("native").length, 1);
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi);
		});
	}
}

for (const [route, protocol, problem] of [
	["openai", "responses-compact"],
	["gateway", "remote-v2"],
	["openai", "context-management"],
	["codex", "responses-compact", /Codex backend has no compact endpoint/],
	["openai", "anthropic-compaction", /anthropic-compaction does not work on openai-responses/],
]) {
	test(`protocol "${protocol}" on ${route} ${problem ? "is refused locally" : "is used"}`, async (t) => {
		const pi = await startPi(t, { route, settings: { protocol } });
		const facts = await pi.chat();
		const { details } = await pi.compact();
		assert.equal(details.checkpoint?.protocol, problem ? undefined : protocol);
		assert.equal(pi.emulator.all("native").length, problem ? 0 : 1);
		(problem ? assertOnSummary : assertOnCheckpoint)(await pi.prompt(), facts);
		assertNotices(pi, ...(problem ? [problem] : []));
	});
}

test('protocol "summary" makes our summary and no checkpoint', async (t) => {
	const pi = await startPi(t, { settings: { protocol: "summary" } });
	const facts = await pi.chat();
	assert.ok((await pi.compact()).fromHook);
	assert.deepEqual(pi.emulator.all("native"), []);
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi);
});

test("notifyOnFallback silences a fallback", async (t) => {
	const pi = await startPi(t, { settings: { notifyOnFallback: false } });
	await pi.chat();
	pi.emulator.fail("native", { status: 400 });
	assert.match((await pi.compact()).details.fallbackReason, /HTTP 400/);
	assertNotices(pi);
});

test("Sign in with ChatGPT gets the text summary and, whatever the settings, one warning with the opt-in", async (t) => {
	const pi = await startPi(t, { route: "chatgpt", settings: { providers: {}, notifyOnFallback: false } });
	const facts = [];
	for (let round = 0; round < 2; round++) {
		facts.push(...(await pi.chat()));
		await pi.compact();
	}
	assertOnSummary(await pi.prompt(), facts);
	assert.deepEqual(pi.emulator.all("native"), []);
	assertNotices(pi, /Sign in with ChatGPT .*"protocol": "context-management"/);
});
