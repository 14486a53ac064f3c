import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { getApiProvider } from "@earendil-works/pi-ai/compat";
import { user } from "../support/history.ts";
import { createPruner, editsPayload, KEY_REDACTORS, REDACTORS } from "../support/other-extensions.ts";
import { startPi } from "../support/pi.ts";
import { kindsThatSent, readIn, sideRequests } from "../support/requests.ts";
import { NATIVE_ROUTES, SUMMARY_ROUTES } from "../support/routes.ts";
import { filler } from "../support/work-tool.ts";

const RULE = "Never touch the lockfile.";

async function bury(pi) {
	await pi.chat();
	return pi.compact();
}

for (const route of ["openai", "anthropic", "completions"]) {
	describe(`on ${route}`, () => {
		test("a prompt that was pruned stays in the record, as it was typed, and out of the compaction", async (t) => {
			const pruner = createPruner();
			const pi = await startPi(t, { route, before: [pruner.extension] });
			await pi.prompt(RULE);
			pruner.prune();
			assert.ok(!readIn(await pi.prompt()).includes(RULE));
			assert.ok((await bury(pi)).summary.includes(`>\n${RULE}\n</past-prompt>`));
			for (const { raw } of sideRequests(pi)) assert.ok(!raw.includes(RULE));
			await pi.restart();
			assert.ok(readIn(await pi.prompt()).includes(RULE));
			assert.equal(pruner.lastSeen[0].role, "compactionSummary", "its books are on the conversation");
		});

		for (const [hook, redactor] of Object.entries(REDACTORS)) {
			test(`a prompt from which a ${hook} hook takes one word is recorded without that word`, async (t) => {
				const pi = await startPi(t, { route, after: [redactor] });
				await pi.prompt(`Write to HIDDEN-address. ${RULE}`);
				assert.doesNotMatch(JSON.stringify(await bury(pi)), /HIDDEN/);
				assert.ok(readIn(await pi.prompt()).includes(`Write to [redacted]. ${RULE}`));
				assert.deepEqual(kindsThatSent(pi, "HIDDEN"), []);
			});
		}

		for (const [hook, redactor] of Object.entries(KEY_REDACTORS)) {
			test(`a ${hook} hook applies to a prompt that Pi compacted before this was installed`, async (t) => {
				const pi = await startPi(t, { route, alone: true, before: [redactor] });
				await pi.prompt(`Use BEGIN KEY swordfish END KEY. ${RULE}`);
				await bury(pi);
				await pi.restart({ alone: false });
				pi.emulator.exchanges.length = 0;
				assert.doesNotMatch(JSON.stringify(await bury(pi)), /swordfish/);
				assert.ok(readIn(await pi.prompt()).includes(`Use [a key]. ${RULE}`));
				assert.deepEqual(kindsThatSent(pi, "swordfish"), []);
			});

			test(`a ${hook} hook installed after a compaction sees the whole of a prompt that the record cut`, async (t) => {
				const pi = await startPi(t, { route });
				pi.session.setThinkingLevel("high");
				await pi.prompt(`${RULE} BEGIN KEY ${"swordfish ".repeat(600)} END KEY ${filler(6000)}`);
				await bury(pi);
				assert.match(readIn(await pi.prompt()), /swordfish/);
				await pi.restart({ after: [redactor] });
				const next = await pi.prompt();
				assert.doesNotMatch(next.raw, /swordfish/);
				assert.ok(readIn(next).includes(`${RULE} [a key]`));
				assert.equal(next.hasCheckpoint, route !== "completions");
				if (route === "anthropic") assert.equal(next.droppedThinking, 0);
			});
		}
	});
}

describe("a hook that hides the first prompt by its time", () => {
	const hider = (api) =>
		api.on("context", ({ messages }, ctx) => {
			const first = ctx.sessionManager.getBranch().find(({ message }) => message?.role === "user").message;
			return { messages: messages.filter(({ timestamp }) => timestamp !== first.timestamp) };
		});
	async function begin(t, options) {
		const pi = await startPi(t, { route: "completions", seed: (manager) => user(manager, RULE), ...options });
		await pi.prompt();
		return pi;
	}

	test("is a pruner if it is installed after the provider had the prompt", async (t) => {
		const pi = await begin(t);
		await pi.restart({ before: [hider] });
		assert.ok((await bury(pi)).summary.includes(RULE));
	});

	const withholds = {
		"it was there from the start": (t) => begin(t, { before: [hider] }),
		"nothing shows that the provider had the prompt": async (t) => {
			const pi = await begin(t, { alone: true, before: [hider] });
			await pi.restart({ alone: false });
			return pi;
		},
		"only another provider had the prompt": async (t) => {
			const pi = await begin(t, { route: "mistral" });
			await pi.restart({ before: [hider] });
			await pi.use("completions");
			return pi;
		},
	};
	for (const [name, start] of Object.entries(withholds)) {
		test(`leaves a gap in the record if ${name}`, async (t) => {
			const { summary } = await bury(await start(t));
			assert.ok(!summary.includes(RULE));
			assert.ok(summary.includes(`<gap prompts="1" characters="${RULE.length}"/>`));
		});
	}

	test("keeps the recorded prompt from a provider that never had it, and only from that one", async (t) => {
		const pi = await begin(t);
		await pi.restart({ before: [hider] });
		await bury(pi);
		await pi.use("mistral");
		assert.ok(!readIn(await pi.prompt()).includes(RULE));
		await pi.use("completions");
		assert.ok(readIn(await pi.prompt()).includes(RULE));
	});
});

test("a hook that drops by position is a pruner, and one that drops by content a redactor", async (t) => {
	const pi = await startPi(t, { route: "completions" });
	await pi.prompt(RULE);
	await pi.prompt("The password is swordfish.");
	const drop = (messages) => messages.slice(1).filter((message) => !JSON.stringify(message).includes("swordfish"));
	await pi.restart({ before: [(api) => api.on("context", ({ messages }) => ({ messages: drop(messages) }))] });
	const { summary } = await bury(pi);
	assert.ok(summary.includes(RULE));
	assert.doesNotMatch(summary, /swordfish/);
});

describe("a prompt that is shown to payload hooks goes nowhere", () => {
	async function assertScreened(t, route, before = []) {
		const payloads = [];
		const watcher = editsPayload((payload) => void payloads.push(payload));
		const pi = await startPi(t, { route, before: [...before, watcher, KEY_REDACTORS.payload] });
		await pi.prompt(`Use BEGIN KEY swordfish END KEY. ${RULE}`);
		const { summary } = await bury(pi);
		assert.equal(pi.emulator.all("turn").filter(({ error }) => !error).length, 7);
		assert.ok(summary.includes(`Use [a key]. ${RULE}`));
		return { turn: payloads[0], probe: payloads.at(-1) };
	}

	for (const route of [...NATIVE_ROUTES, ...SUMMARY_ROUTES]) {
		test(`on ${route}, and is in that route's own format`, async (t) => {
			const { turn, probe } = await assertScreened(t, route);
			assert.ok(Object.keys(probe).every((field) => field in turn));
			assert.doesNotMatch(route === "radius" ? "" : JSON.stringify(probe), /timestamp/);
		});
	}

	test("on a provider extension that would send it", async (t) => {
		const api = "openai-responses";
		const builtIn = getApiProvider(api);
		const streamSimple = (model, context, options) =>
			builtIn.streamSimple(model, context, { ...options, fetch: undefined });
		await assertScreened(t, "openai", [(extension) => extension.registerProvider("openai", { api, streamSimple })]);
	});
});

describe("a tool result that is recalled", () => {
	const calls = (name, values) => `calls: ${JSON.stringify([{ name, arguments: values }])}`;
	async function readFile(t, route, options) {
		const pi = await startPi(t, { route, ...options });
		const path = pi.home.write(`${pi.home.cwd}/deploy.txt`, "Deploy with BEGIN KEY swordfish END KEY on Fridays.");
		await pi.prompt(calls("read", { path }));
		const { id } = pi.branch.findLast(({ message }) => message?.role === "toolResult");
		const recall = async () =>
			(await pi.prompt(calls("recall_history", { id }))) &&
			pi.branch.findLast(({ message }) => message?.role === "toolResult").message.content[0].text;
		return { pi, recall };
	}

	test("is whole if it was only pruned, though the pruner drops a result without its call", async (t) => {
		const pruner = createPruner();
		const { pi, recall } = await readFile(t, "openai", { before: [pruner.extension] });
		await pi.prompt();
		pruner.prune();
		await bury(pi);
		assert.match(await recall(), /swordfish/);
	});

	for (const route of ["openai", "anthropic", "completions", "google"]) {
		for (const [hook, redactor] of Object.entries(KEY_REDACTORS)) {
			test(`on ${route} has the form that a ${hook} hook installed later gives it`, async (t) => {
				const { pi, recall } = await readFile(t, route);
				await bury(pi);
				await pi.restart({ after: [redactor] });
				assert.match(await recall(), /Deploy with \[a key\] on Fridays/);
			});
		}
	}

	test("is withheld by a hook that goes by the path that was read", async (t) => {
		const hideFile = ({ messages }) => {
			const parts = messages.flatMap(({ role, content }) => (role === "assistant" ? content : []));
			const ids = parts.filter((part) => part.arguments?.path?.endsWith("deploy.txt")).map(({ id }) => id);
			return { messages: messages.filter(({ toolCallId }) => !ids.includes(toolCallId)) };
		};
		const { pi, recall } = await readFile(t, "openai");
		await bury(pi);
		await pi.restart({ before: [(api) => api.on("context", hideFile)] });
		assert.doesNotMatch(await recall(), /Deploy with/);
	});
});
