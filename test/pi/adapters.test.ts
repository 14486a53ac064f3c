import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { registerAdapter } from "../../src/adapter.ts";
import { remoteV2 } from "../../src/protocols/remote-v2.ts";
import { remember, summarise } from "../emulator/model.ts";
import { Vault } from "../emulator/vault.ts";
import { CHECKOUT } from "../support/cli.ts";
import { assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { startPi } from "../support/pi.ts";

const THEIRS = { ...remoteV2, id: "theirs", claims: () => ({ priority: 1 }) };
const offering = (adapter) => (api) => registerAdapter(api, adapter);

for (const order of ["before", "after"]) {
	test(`an adapter that loads ${order} us outranks the built-ins, survives /reload, and can be removed`, async (t) => {
		const pi = await startPi(t, { [order]: [offering(THEIRS)] });
		const facts = [];
		for (let round = 0; round < 2; round++) {
			facts.push(...(await pi.chat()));
			assert.equal((await pi.compact()).details.checkpoint.protocol, "theirs");
			await pi.session.reload();
			assertOnCheckpoint(await pi.prompt(), facts);
		}
		assertNotices(pi);
		await pi.restart({ [order]: [] });
		assertOnSummary(await pi.prompt(), facts);
		assertNotices(pi, /no adapter for theirs is installed/);
	});
}

test("the protocol setting can name a third party's adapter", async (t) => {
	const optIn = offering({ ...THEIRS, claims: () => ({ priority: 0 }) });
	const pi = await startPi(t, { after: [optIn], settings: { protocol: "theirs" } });
	await pi.chat();
	assert.equal((await pi.compact()).details.checkpoint.protocol, "theirs");
	assertNotices(pi);
});

test("an adapter's own members stay its own", async (t) => {
	const summary = { ...remoteV2.summary, model: "one of its own", requestTokens: "many" };
	const pi = await startPi(t, { after: [offering({ ...THEIRS, summary })] });
	await pi.chat();
	await pi.compact();
	assert.deepEqual([pi.emulator.all("summary").length, pi.emulator.all("transcript").length], [1, 0]);
});

for (const [candidate, message] of [
	[null, /it is not an object/],
	[{ ...THEIRS, contract: 2 }, /"theirs" is written for contract 2, and this release has contract 1/],
	[{ ...THEIRS, id: "remote-v2" }, /the id "remote-v2" is already in use/],
	[{ ...THEIRS, id: "auto" }, /needs "id" to be a name in lower case/],
	[{ ...THEIRS, identify: undefined }, /"theirs" needs "identify" to be a function/],
	[{ ...THEIRS, summary: { kind: "append" } }, /needs "summary" to be/],
]) {
	test(`registration is refused, and the built-ins still work: ${message.source}`, async (t) => {
		const pi = await startPi(t, { before: [offering(candidate)] });
		assertNotices(pi, message);
		await pi.chat();
		assert.equal((await pi.compact()).details.checkpoint.protocol, "remote-v2");
	});
}

describe("a turn and an entry are unharmed by an adapter that", () => {
	const wreck = (value) => {
		for (const key of typeof value === "object" && value ? Object.keys(value) : []) {
			wreck(value[key]);
			value[key] = "WRECKED";
		}
	};
	const faults = {
		throws: () => assert.fail("a bug"),
		"returns nonsense": () => 7,
		"returns a promise that never settles": () => new Promise(() => {}),
		"wrecks its input": (...args) => wreck(args) ?? assert.fail("a bug"),
	};
	const members = ["identify", "buildRequest", "validateResponse", "projectReplay"];
	const cases = members.flatMap((member) => Object.entries(faults).map(([name, fault]) => [member, name, fault]));
	const spin = () => {
		while (true);
	};
	for (const [member, name, fault] of [...cases, ["buildRequest", "loops for ever", spin]]) {
		test(`${name} in ${member}`, async (t) => {
			const pi = await startPi(t, { before: [offering({ ...THEIRS, [member]: fault })] });
			const facts = await pi.chat();
			await pi.compact();
			assertOnSummary(await pi.prompt(), facts);
			assert.doesNotMatch(pi.file + pi.emulator.exchanges.map((exchange) => exchange.raw), /WRECKED/);
			assertNotices(pi, /without a checkpoint|could not be placed/);
		});
	}

	test("throws in claims, or in its summary", async (t) => {
		const broken = [
			{ ...THEIRS, id: "first", claims: faults.throws },
			{ ...THEIRS, summary: { kind: "append", append: faults.throws } },
		];
		const pi = await startPi(t, { before: broken.map(offering) });
		const facts = await pi.chat();
		assert.equal((await pi.compact()).details.checkpoint.protocol, "theirs");
		await pi.use("other");
		assertOnSummary(await pi.prompt(), facts);
	});

	test("aims its request at another origin", async (t) => {
		const buildRequest = (request) => ({
			...remoteV2.buildRequest(request, {}),
			url: request.url.replace("127.0.0.1", "localhost"),
		});
		const pi = await startPi(t, { before: [offering({ ...THEIRS, buildRequest })] });
		await pi.chat();
		await pi.compact();
		assert.deepEqual(pi.emulator.all("native"), []);
		assertNotices(pi, /aimed its request at another origin/);
	});
});

test("the example package compacts, replays and heals on an API that it defines itself", async (t) => {
	const vault = new Vault();
	const requests = [];
	const server = createServer(async (request, response) => {
		const body = await json(request);
		requests.push({ path: request.url, ...body });
		const lines = body.lines.map((line) => (line.memo ? vault.open("memo", line.memo) : line));
		if (lines.includes(undefined)) return response.writeHead(410).end("memo expired");
		const text = remember(lines);
		const answerTo = (prompt) => {
			if (prompt.startsWith("<conversation>")) return summarise(lines, { sizes: { summary: 0 } });
			return prompt.startsWith("Note") ? "OK" : text;
		};
		const folded = { memo: vault.seal("memo", { text }), tokensIn: 3000, tokensOut: 50 };
		response.writeHead(200, { "content-type": "application/json" });
		response.end(JSON.stringify(request.url === "/fold" ? folded : { text: answerTo(body.lines.at(-1).text) }));
	});
	await once(server.listen(0, "127.0.0.1"), "listening");
	t.after(() => server.close());

	const env = { MEMO_URL: `http://127.0.0.1:${server.address().port}`, MEMO_KEY: "memo-s3cret" };
	const pi = await startPi(t, { env, paths: [join(CHECKOUT, "examples", "memo")] });
	await pi.session.setModel(pi.session.modelRuntime.getModel("memo", "memo-1"));
	const recall = async () => {
		const { content } = await pi.tryPrompt("recall");
		return [content[0].text, requests.at(-1).lines.some((line) => line.memo)];
	};
	for (let fact = 1; fact <= 6; fact++) await pi.tryPrompt(`Note FACT-${fact}. ${"x".repeat(2400)}`);
	const facts = "FACT-1 FACT-2 FACT-3 FACT-4 FACT-5 FACT-6";

	assert.equal((await pi.compact()).details.checkpoint.protocol, "memo-fold");
	await pi.restart();
	assert.deepEqual(await recall(), [facts, true]);
	vault.rotate();
	assert.deepEqual(await recall(), [facts, false]);
	assertNotices(pi, /retired, because the provider refused it/);
});
