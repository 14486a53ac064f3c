import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import tls from "node:tls";
import { Emulator } from "../emulator/index.ts";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { codexLogin, MAIN_ROUTES, ROUTES } from "../support/routes.ts";

async function compacted(t, options) {
	const { pi, facts } = await startCompacted(t, options);
	assertOnCheckpoint(await pi.prompt(), facts);
	return { pi, facts };
}

const setAuth = (pi, provider, credential) =>
	pi.home.edit("auth.json", (auth) => Object.assign(auth, { [provider]: credential }));
const setProvider = (pi, provider, fields) =>
	pi.home.edit("models.json", ({ providers }) => Object.assign(providers[provider], fields));
const assertNeverRefused = (pi) => assert.deepEqual(pi.emulator.rejected(), []);

for (const route of MAIN_ROUTES) {
	describe(route, () => {
		const { provider, path } = ROUTES[route];

		test("another endpoint never sees the checkpoint, and can make its own", async (t) => {
			const { pi, facts } = await compacted(t, { route });
			const second = await Emulator.start();
			t.after(() => second.close());
			setProvider(pi, provider, { baseUrl: second.url + path });
			await pi.restart();
			const first = pi.emulator;
			t.after(() => first.close());
			pi.emulator = second;

			facts.push(...(await pi.chat()));
			assertOnSummary(second.last(), facts);
			await pi.compact();
			assert.ok(second.exchanges.every((exchange) => !exchange.hasCheckpoint));
			assertOnCheckpoint(await pi.prompt(), facts);
			assertNeverRefused(pi);
		});

		test("another organisation gets the summary", async (t) => {
			const { pi, facts } = await compacted(t, { route });
			setProvider(pi, provider, { headers: { "OpenAI-Organization": "org-s3cret" } });
			await pi.restart();
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /belongs to another organization/);
		});

		test("damaged details, or those of a newer version, mean the summary", async (t) => {
			const { pi, facts } = await compacted(t, { route });
			const original = pi.file;
			for (const [from, to] of [
				['"version":1,"checkpoint"', '"version":2,"checkpoint"'],
				['"digests":', '"digests":7,"x":'],
				['"state":{"items":', '"state":{"items":7,"x":'],
			]) {
				assert.ok(original.includes(from));
				await pi.restart({ between: (file) => writeFileSync(file, original.replace(from, to)) });
				assertOnSummary(await pi.prompt(), facts);
			}
		});
	});
}

test("a new key of the same account keeps the checkpoint", async (t) => {
	const { pi, facts } = await compacted(t, {});
	setAuth(pi, "openai", { type: "api_key", key: "sk-alice-s3cret-2" });
	const request = await pi.prompt();
	assert.equal(request.headers.authorization, "Bearer sk-alice-s3cret-2");
	assertOnCheckpoint(request, facts);
});

test("on Codex a refreshed token replays, and another account does not, even between a turn and /compact", async (t) => {
	const { pi, facts } = await compacted(t, { route: "codex", pi: { transport: "sse" } });
	setAuth(pi, "openai-codex", codexLogin("account-s3cret-alice", "refreshed"));
	facts.push(...(await pi.chat()));
	assert.match(pi.emulator.last().headers.authorization, /refreshed$/);
	assertOnCheckpoint(pi.emulator.last(), facts);

	setAuth(pi, "openai-codex", codexLogin("account-s3cret-bob"));
	await pi.compact();
	assert.ok(!pi.emulator.last("native").hasCheckpoint);
	assertOnCheckpoint(await pi.prompt(), facts);

	setAuth(pi, "openai-codex", codexLogin("account-s3cret-alice"));
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, /belongs to another account/);
	assertNeverRefused(pi);
});

test("on Codex another model reads the checkpoint, except across the gpt-5.5 divide", async (t) => {
	const prepare = (home) =>
		home.edit("models.json", ({ providers }) =>
			Object.assign(providers["openai-codex"], { models: [{ id: "gpt-5.5" }] }),
		);
	const { pi, facts } = await compacted(t, { route: "codex", prepare });
	await pi.use("codex", "gpt-6-luna");
	assertOnCheckpoint(await pi.prompt(), facts);
	await pi.use("codex", "gpt-5.5");
	assertOnSummary(await pi.prompt(), facts);
});

test("with an API key a checkpoint stays with its model", async (t) => {
	const { pi, facts } = await compacted(t, {});
	await pi.use("openai", "gpt-6-luna");
	assertOnSummary(await pi.prompt(), facts);
});

test("Azure keeps Pi's URL, query, deployment and key, and another deployment or API version gets the summary", async (t) => {
	const env = { AZURE_OPENAI_DEPLOYMENT_NAME_MAP: "gpt-6.2-sol=blue", AZURE_OPENAI_API_VERSION: "preview" };
	const { pi, facts } = await compacted(t, { route: "azure", env });
	const { path, model, headers } = pi.emulator.last("native");
	assert.deepEqual(
		[path, model, headers["api-key"]],
		["/azure/openai/v1/responses/compact?api-version=preview", "blue", "sk-azure-s3cret"],
	);

	for (const change of [
		{ AZURE_OPENAI_DEPLOYMENT_NAME_MAP: "gpt-6.2-sol=green" },
		{ AZURE_OPENAI_API_VERSION: "v1" },
	]) {
		await pi.restart({ env: { ...env, ...change } });
		assertOnSummary(await pi.prompt(), facts);
	}
	await pi.restart({ env });
	assertOnCheckpoint(await pi.prompt(), facts);
});

test("a virtual model gives no proof of its route, so it gets the summary", async (t) => {
	const router = (api) =>
		api.registerVirtualModel({
			provider: "router",
			id: "gpt-6.2-sol",
			name: "Router",
			route: (_request, ctx) => ({ model: ctx.modelRegistry.find("second", "gpt-6.2-sol"), thinkingLevel: "off" }),
		});
	const { pi, facts } = await compacted(t, { route: "gateway", before: [router] });
	await pi.session.setModel(pi.session.modelRuntime.getModel("router", "gpt-6.2-sol"));
	assertOnSummary(await pi.prompt(), facts);
});

test("a switch while a request is being built does not send it the new route's checkpoint", async (t) => {
	let target = null;
	const switcher = (api) =>
		api.on("context", async ({ messages }) => {
			// The hooks are also shown single prompts, before the request is begun.
			if (target && messages[0].role === "compactionSummary") await api.setModel(target);
		});
	const { pi, facts } = await compacted(t, { route: "gateway", before: [switcher] });
	await pi.use("secondGateway");
	target = pi.session.modelRuntime.getModel("gateway", "gpt-6.2-sol");
	const request = await pi.prompt();
	assert.equal(request.backend, "second");
	assertOnSummary(request, facts);
});

test("header-only auth reaches both halves, and is renewed after the turn", async (t) => {
	const prepare = (home) => {
		const token = home.write("token", "Bearer sk-gateway-s3cret-old");
		home.edit("models.json", ({ providers }) =>
			Object.assign(providers.gateway, { headers: { Authorization: `!cat ${token}` } }),
		);
	};
	const pi = await startPi(t, { route: "gateway", prepare });
	await pi.chat();
	pi.home.write("token", "Bearer sk-gateway-s3cret-new");
	await pi.compact();
	const sent = pi.emulator.all("native", "summary").map((exchange) => exchange.headers.authorization);
	assert.deepEqual(sent, ["Bearer sk-gateway-s3cret-new", "Bearer sk-gateway-s3cret-new"]);
});

test("Copilot compacts at the host that its login names, and keeps both items in order", async (t) => {
	const pi = await startPi(t, { route: "copilot" });
	// The login can name only an https host.
	const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(pi.home.root, name));
	const subject = ["-subj", "/CN=emulator", "-addext", "subjectAltName=IP:127.0.0.1"];
	execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject], {
		stdio: "ignore",
	});
	tls.setDefaultCACertificates([readFileSync(cert, "utf8")]);
	const catalogue = pi.emulator;
	t.after(() => catalogue.close());
	pi.emulator = await Emulator.start({ tls: { key: readFileSync(key), cert: readFileSync(cert) } });
	const access = `tid=s3cret;proxy-ep=${new URL(pi.emulator.url).host}/copilot;`;
	setAuth(pi, "github-copilot", { type: "oauth", access, refresh: "s3cret", expires: 8e15 });

	const facts = await pi.chat();
	const { items } = (await pi.compact()).details.checkpoint.state;
	const next = await pi.prompt();
	assertOnCheckpoint(next, facts);
	const ids = (list) => list.filter((item) => item.type === "compaction").map((item) => item.id);
	assert.equal(ids(items).length, 2);
	assert.deepEqual(ids(next.body.input), ids(items));
	assert.deepEqual(catalogue.exchanges, []);
});
