import assert from "node:assert/strict";
import { test } from "node:test";
import { assertNotices, assertOnCheckpoint, assertOnSummary, inputTokens } from "../support/expect.ts";
import { startCompacted } from "../support/pi.ts";
import { MAIN_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";

const error = (message, code = null) => ({ status: 400, body: { error: { message, code } } });

for (const [way, route, transport, inStream] of [
	["HTTP", "codex", "sse", false],
	["an in-stream error", "codex", "sse", true],
	["an in-stream error", "openai", "sse", true],
	["an in-stream error without a code", "azure", "sse", true],
	["a WebSocket frame", "codex", "auto", false],
]) {
	test(`a refusal by ${way} on ${route} heals, in the middle of a tool loop`, async (t) => {
		const { pi, facts } = await startCompacted(t, { route, pi: { transport } });
		pi.emulator.fail("turn", { inStream });
		pi.session.subscribe((event) => event.type === "tool_execution_end" && pi.emulator.vault.rotate());

		assertOnSummary(await pi.work(3, 100), [...facts, "PAGE-1of3", "PAGE-2of3", "PAGE-3of3"]);
		assert.deepEqual(
			pi.emulator.rejected().map((exchange) => exchange.transport),
			[transport === "sse" ? "http" : "websocket"],
		);
		assertNotices(pi, /retired, because the provider refused it/);
		assert.ok(!pi.session.hasExtensionHandlers("agent_before_settle"));
	});
}

test("a key of another account, which no header gives away, heals", async (t) => {
	const { pi, facts } = await startCompacted(t, {});
	pi.home.edit("auth.json", (auth) => Object.assign(auth.openai, { key: "sk-bob-s3cret" }));
	assertOnSummary(await pi.prompt(), facts);
	assert.equal(pi.emulator.rejected().length, 1);
});

test("a conflict of continuation identities heals, and the summary call's reasoning is never saved", async (t) => {
	const { pi, facts } = await startCompacted(t, { route: "azure" });
	assertOnCheckpoint(await pi.prompt(), facts);
	pi.emulator.fail("turn", error("Conflicting authenticated continuation identities.", "invalid_value"), 1);
	assertOnSummary(await pi.prompt(), facts);
});

for (const fault of [
	error("Invalid value for 'temperature'.", "invalid_value"),
	error("The encrypted content for item rs_1 could not be verified.", "invalid_encrypted_content"),
	{ status: 500 },
]) {
	test(`an unrelated error keeps the checkpoint: ${JSON.stringify(fault)}`, async (t) => {
		const { pi, facts } = await startCompacted(t, {});
		pi.emulator.fail("turn", fault);
		for (let prompt = 0; prompt < 3; prompt++) assert.equal((await pi.tryPrompt("Go on.")).stopReason, "error");
		pi.emulator.recover();
		assertOnCheckpoint(await pi.prompt(), facts);
		assertNotices(pi);
	});
}

test("a turn finishes when a background compaction has met the same refusal first", async (t) => {
	const { pi, facts } = await startCompacted(t, {});
	const isRetired = () => pi.file.includes("compaction:retired");
	pi.session.subscribe(({ type, message }) => {
		if (type !== "message_end" || !(message.usage?.totalTokens > 37_500) || isRetired()) return;
		pi.emulator.vault.rotate();
		pi.emulator.fail("turn", { hold: until(isRetired) }, 1);
	});
	assertOnSummary(await pi.work(14, 12_000), facts);
	assert.deepEqual(
		pi.emulator
			.rejected()
			.map((exchange) => exchange.kind)
			.sort(),
		["native", "summary", "turn"],
	);
	assertNotices(pi, /retired, because the provider refused it/);
});

test("a refusal in words that no adapter knows heals at the second prompt, also across a restart", async (t) => {
	const { pi, facts } = await startCompacted(t, { route: "gateway" });
	pi.emulator.fail("turn", error("Upstream says no."), 2);
	assert.equal((await pi.tryPrompt("Go on.")).stopReason, "error");
	await pi.restart();
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, /retired, because the provider refused it/);
	assertOnSummary(await pi.prompt(), facts);
});

for (const route of [...MAIN_ROUTES, "xai", "anthropic"]) {
	test(`on ${route} a compaction request that is refused retires the checkpoint and saves the summary`, async (t) => {
		const { pi, facts } = await startCompacted(t, { route });
		facts.push(...(await pi.chat()));
		pi.emulator.vault.rotate();
		await pi.compact();

		assert.ok(pi.branch.some((entry) => entry.customType === "pi-provider-compaction:retired"));
		assertOnSummary(await pi.prompt(), facts);
		assertNotices(pi, /retired, because the provider refused it/);
	});
}

test("an overflow that Pi cannot compact retires the checkpoint, and the turn finishes", async (t) => {
	const { pi, facts } = await startCompacted(t, {
		pi: { compaction: { enabled: false } },
		emulator: { sizes: { checkpoint: 2000 } },
	});
	const fitted = inputTokens(await pi.prompt());
	pi.emulator.windowOf = () => fitted - 1000;
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, /retired, because it no longer fits/);
});

test("a block that is unavailable for a moment is kept, and one that stays so gives way to the summary", async (t) => {
	const { pi, facts } = await startCompacted(t, { route: "anthropicLogin" });
	const details = { error_code: "compaction_unavailable" };
	const unavailable = {
		status: 529,
		body: { type: "error", error: { type: "overloaded_error", message: "Overloaded", details } },
	};
	pi.emulator.fail("turn", unavailable, 1);
	assertOnCheckpoint(await pi.prompt(), facts);
	pi.emulator.fail("turn", unavailable, 4);
	assertOnSummary(await pi.prompt(), facts);
});

test("after a compaction, the same socket, a new socket and SSE see the same reduced context", async (t) => {
	const { pi, facts } = await startCompacted(t, { route: "codex" });
	assert.match(pi.emulator.last().raw, /previous_response_id/);
	const leaf = pi.branch.at(-1).id;
	const sameSocket = await pi.prompt();
	assert.doesNotMatch(sameSocket.raw, /previous_response_id/);
	assertOnCheckpoint(sameSocket, facts);
	const continued = await pi.prompt();
	assert.match(continued.raw, /previous_response_id/);
	assertOnCheckpoint(continued, facts);

	const again = async (transport) => {
		pi.home.edit("settings.json", (settings) => Object.assign(settings, { transport }));
		await pi.restart();
		await pi.session.navigateTree(leaf);
		return pi.prompt();
	};
	const [newSocket, sse] = [await again("auto"), await again("sse")];
	assert.equal(sameSocket.headers["sec-websocket-key"], pi.emulator.exchanges[0].headers["sec-websocket-key"]);
	assert.notEqual(newSocket.headers["sec-websocket-key"], sameSocket.headers["sec-websocket-key"]);
	assert.equal(sse.transport, "http");
	assert.deepEqual(newSocket.body.input, sameSocket.body.input);
	assert.deepEqual(sse.body.input, sameSocket.body.input);
});
