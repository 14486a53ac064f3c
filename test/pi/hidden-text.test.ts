import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertNotices, assertOnCheckpoint } from "../support/expect.ts";
import { IMAGE_BYTES, image } from "../support/history.ts";
import { startPi } from "../support/pi.ts";
import { backgroundStarted } from "../support/requests.ts";
import { MAIN_ROUTES } from "../support/routes.ts";
import { filler } from "../support/work-tool.ts";

const redact = (value) => JSON.parse(JSON.stringify(value).replaceAll("HIDDEN-1", "[redacted]"));
const inContext = (api) => api.on("context", ({ messages }) => ({ messages: redact(messages) }));
const inFullContext = (api) => api.on("context_with_system", ({ messages }) => ({ messages: redact(messages) }));
const inPayload = (api) => api.on("before_provider_request", ({ payload }) => redact(payload));
const REDACTORS = {
	"a context hook that loads first": { before: [inContext] },
	"a context hook that loads last": { after: [inContext] },
	"a full-context hook that loads last": { after: [inFullContext] },
	"a payload hook that loads first": { before: [inPayload] },
};

for (const route of MAIN_ROUTES) {
	describe(route, () => {
		for (const [name, extensions] of Object.entries(REDACTORS)) {
			test(`text hidden by ${name} never enters a checkpoint, even straight after a restart`, async (t) => {
				const pi = await startPi(t, { route, ...extensions });
				await pi.prompt("The password is HIDDEN-1.");
				const facts = await pi.chat();
				const leaf = pi.branch.at(-1).id;
				assert.doesNotMatch(JSON.stringify(await pi.compact()), /HIDDEN-1/);
				assertOnCheckpoint(await pi.prompt(), facts);
				assert.ok(pi.emulator.exchanges.every((exchange) => !exchange.raw.includes("HIDDEN-1")));

				await pi.restart();
				await pi.session.navigateTree(leaf);
				assert.doesNotMatch(JSON.stringify(await pi.compact()), /HIDDEN-1/);
				assert.equal(pi.emulator.all("native").length, 1);
				assert.doesNotMatch(pi.emulator.last("transcript").raw, /HIDDEN-1/);
				assertNotices(pi, /another extension hides part of this conversation/);
				assert.equal(pi.file.match(/pi-provider-compaction:hidden/g).length, 1);
			});
		}

		test("blocked images never enter a checkpoint, before or after a restart", async (t) => {
			const pi = await startPi(t, { route, pi: { images: { blockImages: true } } });
			for (const restart of [false, true]) {
				await pi.prompt("Look at this.", { images: [image()] });
				await pi.chat();
				if (restart) await pi.restart();
				assert.ok((await pi.compact()).details.checkpoint);
			}
			assert.match(pi.file, IMAGE_BYTES);
			for (const exchange of pi.emulator.exchanges) assert.doesNotMatch(exchange.raw, IMAGE_BYTES);
		});
	});
}

test("text that another extension starts to hide later, in an old or a kept message or in the system prompt, is noticed", async (t) => {
	for (const plant of [
		(pi) => pi.prompt("HIDDEN-1"),
		async (pi) => {
			await pi.chat();
			await pi.prompt("HIDDEN-1");
			await pi.compact();
		},
		(pi) => pi.home.write("AGENTS.md", "HIDDEN-1") && pi.session.reload(),
	]) {
		await t.test(async (inner) => {
			let isOn = false;
			const late = (api) => api.on("before_provider_request", ({ payload }) => (isOn ? redact(payload) : undefined));
			const pi = await startPi(inner, { before: [late] });
			await plant(pi);
			await pi.chat(3);
			assert.doesNotMatch(pi.file, /compaction:hidden/);
			isOn = true;
			await pi.prompt();
			assert.match(pi.file, /compaction:hidden/);
		});
	}
});

describe("what is withdrawn after the model saw it stays out of the next checkpoint", () => {
	const ways = {
		text: { mark: /HIDDEN-2/, withdraw: (_pi, secrets) => secrets.push("HIDDEN-2") },
		"an image": { mark: IMAGE_BYTES, withdraw: (pi) => pi.session.settingsManager.setBlockImages(true) },
	};
	for (const [name, { mark, withdraw }] of Object.entries(ways)) {
		for (const isPrepared of [false, true]) {
			test(`${name}, ${isPrepared ? "with a result being prepared" : "with older requests remembered"}`, async (t) => {
				const secrets = ["HIDDEN-1"];
				const hide = (value) =>
					JSON.parse(JSON.stringify(value).replace(new RegExp(secrets.join("|"), "g"), "[redacted]"));
				const pi = await startPi(t, {
					before: [(api) => api.on("context", ({ messages }) => ({ messages: hide(messages) }))],
				});
				await pi.prompt("HIDDEN-1 and HIDDEN-2", { images: [image()] });
				// A result that was ready would be applied before any turn could show what is now hidden.
				const release = pi.emulator.hold("native");
				await pi.work(isPrepared ? 14 : 4, 12_000);
				await pi.chat(2);
				if (isPrepared) await backgroundStarted(pi);
				withdraw(pi, secrets);
				pi.emulator.exchanges.length = 0;
				await pi.prompt();
				release();

				assert.ok((await pi.compact()).details.checkpoint);
				assert.equal(pi.emulator.all("native").length, 1, "the checkpoint is made after the withdrawal");
				for (const { raw } of pi.emulator.exchanges) assert.doesNotMatch(raw, mark);
			});
		}
	}
});

test("nothing is prepared beside an extension that prunes old results at every turn", async (t) => {
	const prune = (message, index, { length }) =>
		message.role === "toolResult" && index < length - 20
			? { ...message, content: [{ type: "text", text: `Pruned. ${filler(11_000)}` }] }
			: message;
	const pi = await startPi(t, {
		before: [(api) => api.on("context", ({ messages }) => ({ messages: messages.map(prune) }))],
	});
	await pi.work(20, 12_000);
	assert.ok(pi.compactions[0].details.checkpoint);
	assert.equal(pi.emulator.all("native").length, 1);
});

for (const [name, extensions] of Object.entries(REDACTORS)) {
	test(`${name}, installed since the last turn, keeps a prompt out of both halves and the record`, async (t) => {
		const pi = await startPi(t);
		await pi.prompt("The password is HIDDEN-1.");
		const facts = await pi.chat();
		await pi.restart(extensions);
		const before = pi.emulator.exchanges.length;
		assert.doesNotMatch(JSON.stringify(await pi.compact()), /HIDDEN-1/);
		assertOnCheckpoint(await pi.prompt(), facts);
		for (const { raw } of pi.emulator.exchanges.slice(before)) assert.doesNotMatch(raw, /HIDDEN-1/);
	});
}

for (const [name, extensions] of Object.entries(REDACTORS)) {
	test(`${name}, installed after a compaction, covers the prompts that are kept beside the checkpoint`, async (t) => {
		const pi = await startPi(t);
		await pi.work(3, 12_000);
		// In the middle, which the record leaves out, so the summary gives no sign of it.
		await pi.prompt(`${filler(2400)} The password is myHIDDEN-1. ${filler(2400)}`);
		await pi.chat(4);
		const { summary, details } = await pi.compact();
		assert.deepEqual(
			[summary, JSON.stringify(details.checkpoint)].map((text) => text.includes("HIDDEN-1")),
			[false, true],
		);

		await pi.restart(extensions);
		const next = await pi.prompt();
		assertOnCheckpoint(next);
		assert.doesNotMatch(next.raw, /HIDDEN-1/);
		assert.match(next.raw, /Note FACT-2\b/);
	});
}
