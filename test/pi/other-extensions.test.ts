import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Type } from "typebox";
import { assertNotices, assertOnCheckpoint, assertOnSummary, factsOf } from "../support/expect.ts";
import { assistant, call, image, result } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { MAIN_ROUTES, NATIVE_ROUTES } from "../support/routes.ts";
import { until } from "../support/until.ts";
import { filler } from "../support/work-tool.ts";

for (const route of MAIN_ROUTES) {
	describe(route, () => {
		test("another extension's headers, system prompt and service tier hold for both halves", async (t) => {
			const other = (api) => {
				api.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\nSpeak like a pirate.` }));
				api.on("before_provider_request", ({ payload }) => ({ ...payload, service_tier: "priority" }));
			};
			const header = (api) =>
				api.on("before_provider_headers", ({ headers }) => void Object.assign(headers, { "x-team": "blue" }));
			const pi = await startPi(t, { route, before: [other], after: [header], pi: { transport: "sse" } });
			const facts = await pi.chat();
			await pi.compact();

			const turn = pi.emulator.last();
			for (const half of [pi.emulator.last("native"), pi.emulator.last("summary")]) {
				assert.equal(half.headers["x-team"], "blue");
				assert.equal(half.headers["user-agent"], turn.headers["user-agent"]);
				assert.equal(half.body.service_tier, "priority");
				assert.match(half.lines[0].text, /pirate/);
			}
			assertOnCheckpoint(await pi.prompt(), facts);
		});
	});
}

for (const route of NATIVE_ROUTES) {
	test(`on ${route} every kind of entry is covered or sent once, and none is mistaken for hidden text`, async (t) => {
		const unsaved = { role: "user", content: "A reminder that is never saved.", timestamp: 0 };
		const remind = (api) => api.on("context", ({ messages }) => ({ messages: [...messages, unsaved] }));
		const pi = await startPi(t, { route, before: route.startsWith("anthropic") ? [] : [remind] });
		const facts = [];
		const addEveryKind = async (place) => {
			const manager = pi.session.sessionManager;
			await pi.session.sendCustomMessage({
				customType: "note",
				content: `NOTE-${place} "q" \ud800 é\n`,
				display: true,
			});
			await pi.session.executeBash(`echo SHELL-${place} >/dev/null`);
			await pi.session.executeBash(`echo PRIVATE-${place}`, undefined, { excludeFromContext: true });
			assistant(manager, [call(`c${place}|fc_${place}`, "work", { text: 'a "quoted"\nline', deep: { list: ["x"] } })]);
			result(manager, `c${place}|fc_${place}`, `IMAGE-${place}`, image(), { type: "text", text: "More." });
			await pi.prompt(`PROMPT-${place}`);
			facts.push(...["NOTE", "SHELL", "IMAGE", "PROMPT"].map((kind) => `${kind}-${place}`));
		};
		await addEveryKind("covered");
		await pi.chat();
		await addEveryKind("kept");
		await pi.compact();
		await addEveryKind("after");

		const last = pi.emulator.last();
		assertOnCheckpoint(last, facts);
		assert.doesNotMatch(last.raw, /PRIVATE-/);
		assert.doesNotMatch(pi.file, /compaction:hidden/);
	});

	test(`on ${route} tools and the current system prompt are the same before and after`, async (t) => {
		const toolbox = (api) => {
			const tool = { name: "extra", label: "extra", description: "Extra.", parameters: Type.Object({}), execute() {} };
			api.registerCommand("swap", {
				handler() {
					api.registerTool(tool);
					api.setActiveTools([...api.getActiveTools().filter((name) => name !== "bash"), "extra"]);
				},
			});
			api.on("context", () => undefined);
		};
		const pi = await startPi(t, { route, before: [toolbox] });
		pi.home.write("AGENTS.md", "Follow the old rule.");
		await pi.session.reload();
		const facts = await pi.chat(2);
		pi.home.write("AGENTS.md", "Follow the new rule.");
		await pi.session.reload();
		await pi.session.prompt("/swap");
		facts.push(...(await pi.chat()));
		await pi.compact();

		const after = await pi.prompt();
		assertOnCheckpoint(after, facts);
		const names = after.tools.map((name) => name.toLowerCase());
		// An in-stream item carries the declarations that it hid, so a removed tool stays known to the provider.
		assert.deepEqual(
			names.filter((name) => route !== "chatgpt" || name !== "bash").sort(),
			pi.session.getActiveToolNames().sort(),
		);
		const system = after.lines
			.filter((line) => line.role === "system")
			.map((line) => line.text)
			.join();
		assert.deepEqual(system.match(/the (old|new) rule/g), ["the new rule"]);
		// On these, the changed tools, the summary or the changed prompt comes before the kept messages.
		assert.equal(after.droppedThinking > 0, ["azure", "gateway", "chatgpt"].includes(route));
		assertNotices(pi);
	});
}

for (const order of ["before", "after"]) {
	test(`replay keeps the edits of an extension that loads ${order} it, also on an overflow retry`, async (t) => {
		const shorten = (message) =>
			message.role === "toolResult" ? { ...message, content: [{ type: "text", text: "SHORT-1" }] } : message;
		const editor = (api) =>
			api.on("context", ({ messages }) => ({
				messages: messages.filter((message) => message.role !== "custom").map(shorten),
			}));
		const pi = await startPi(t, { [order]: [editor] });
		const facts = await pi.chat();
		// Short replies, so that one of them is near Pi's cut.
		for (let count = 0; count < 10; count++) await pi.prompt(filler(400));
		await pi.session.sendCustomMessage({ customType: "status", content: "STATUS-1", display: true });
		await pi.work(1, 100);
		pi.emulator.fail(
			"turn",
			{ status: 400, body: { error: { message: "Your input exceeds the context window." } } },
			1,
		);

		const retried = await pi.prompt();
		assert.equal(pi.events.at(-1).reason, "overflow");
		assertOnCheckpoint(retried, [...facts, "SHORT-1"]);
		assert.ok(!factsOf(retried).verbatim.includes("STATUS-1"));
	});

	const ownSummary = ({ preparation: { firstKeptEntryId, tokensBefore } }) => ({
		compaction: { summary: "Theirs.", firstKeptEntryId, tokensBefore },
	});
	for (const [name, handler] of Object.entries({
		"an empty result": () => ({}),
		"its own summary": ownSummary,
		cancel: () => ({ cancel: true }),
	})) {
		test(`an extension that loads ${order} it and returns ${name} causes no false claim and no lost bill`, async (t) => {
			const pi = await startPi(t, {
				[order]: [(api) => api.on("session_before_compact", handler)],
				settings: { notify: true },
			});
			for (let round = 0; round < 2; round++) {
				await pi.chat();
				await pi.compact().catch((error) => assert.match(error.message, /cancelled/));
			}
			const unused = pi.branch.filter((entry) => entry.kind === "compaction_unused");
			// We pay once to learn that it overrules us. A cancellation may not be repeated.
			assert.equal(unused.length, order === "before" ? 0 : name === "cancel" ? 4 : 2);
			const conflict = /conflicts with <inline:\d>.*under "providers"/;
			const successes = [/ to .*, waited /, / to .*, waited /];
			if (name === "cancel") assertNotices(pi);
			else if (order === "after") assertNotices(pi, conflict);
			else assertNotices(pi, ...(handler === ownSummary ? [conflict] : []), ...successes);
		});
	}
}

test("when another extension rewrites the summary message, no checkpoint is replayed or made from that request", async (t) => {
	const rewrite = (message) =>
		message.role === "compactionSummary" ? { ...message, summary: `${message.summary}!` } : message;
	const pi = await startPi(t, {
		before: [(api) => api.on("context", ({ messages }) => ({ messages: messages.map(rewrite) }))],
	});
	const facts = await pi.chat();
	await pi.compact();
	facts.push(...(await pi.chat()));
	assertOnSummary(pi.emulator.last(), facts);
	await pi.compact();

	assert.equal(pi.emulator.all("native").length, 1);
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, /could not be placed in the request, so the summary/, /previous checkpoint could not be placed/);
});

test("a cache warm-up replays the checkpoint, and is not taken for a turn", async (t) => {
	const warm = (api) => api.on("cache_warming_decision", () => ({ action: "warm" }));
	const pi = await startPi(t, { before: [warm], models: { openai: { promptCache: { short: 10.05 } } } });
	const facts = await pi.chat();
	await pi.compact();
	facts.push(...(await pi.chat()));
	const warmUps = pi.emulator.all("warm-up").length;
	await until(() => pi.emulator.all("warm-up").length > warmUps);
	assertOnCheckpoint(pi.emulator.last("warm-up"), facts);

	await pi.compact();
	assertOnCheckpoint(await pi.prompt(), facts);
});
