import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertKnowsOnce, assertNotices, assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { FORMATS, foreignSession } from "../support/foreign-formats.ts";
import { exchange } from "../support/history.ts";
import { REDACTORS } from "../support/other-extensions.ts";
import { startPi } from "../support/pi.ts";
import { kindsThatSent } from "../support/requests.ts";
import { until } from "../support/until.ts";

/** Every test also shows that the file is only appended to, and that no summariser is shown the placeholder. */
async function resume(t, format, { lossy, shape, ...more } = {}) {
	const { options, facts } = foreignSession(format, shape);
	let check = () => {};
	t.after(() => check());
	const pi = await startPi(t, { ...options, ...more });
	const original = pi.file;
	check = () => {
		assert.ok(pi.file.startsWith(original));
		if (!format.placeholder || lossy) return;
		for (const { raw } of pi.emulator.all("native", "summary", "transcript"))
			assert.ok(!raw.includes(format.placeholder));
	};
	return { pi, facts };
}

const REBUILT = /left a placeholder, so a real summary is being rebuilt/;

for (const [name, format] of Object.entries(FORMATS)) {
	describe(name, () => {
		const rebuilt = format.placeholder ? [REBUILT] : [];

		test("resumes on its checkpoint, and the next compaction builds on it and saves a real summary", async (t) => {
			const { pi, facts } = await resume(t, format);
			assertOnCheckpoint(await pi.prompt("recall"), facts);
			assert.equal(pi.session.getLastAssistantText(), `I recall: ${facts.join(" ")}`);

			facts.push(...(await pi.chat()));
			assert.equal((await pi.compact()).details.format, "pi-provider-compaction");
			assert.ok(pi.emulator.last("native").hasCheckpoint);
			assertOnCheckpoint(await pi.prompt(), facts);
			assertNotices(pi);
			await pi.restart({ alone: true });
			assertOnSummary(await pi.prompt(), facts);
		});

		test("another provider gets a real summary, made once, and switching back restores the checkpoint", async (t) => {
			const { pi, facts } = await resume(t, format);
			await pi.use("other");
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /gets the text summary/, ...rebuilt);
			await pi.restart();
			assertOnSummary(await pi.prompt(), facts);
			assert.equal(pi.emulator.all("transcript").length, rebuilt.length);
			await pi.use(format.route);
			assertOnCheckpoint(await pi.prompt(), facts);
		});

		test("a refused checkpoint heals in the same turn, with the kept tail back in place", async (t) => {
			const { pi, facts } = await resume(t, format);
			pi.emulator.vault.rotate();
			assertOnSummary(await pi.prompt(), facts);
			assertNotices(pi, /retired/, ...rebuilt);
		});

		const damage = (details) => JSON.parse(JSON.stringify(details).replace("encrypted_content", "lost"));
		const paths = {
			"with no turn since resuming": {},
			"when the native call fails": { prepare: (_home, emulator) => emulator.fail("native", { status: 400 }) },
			"when both calls are refused": { prepare: (_home, emulator) => emulator.vault.rotate() },
			"with enabled: false": { settings: { enabled: false } },
			'with protocol "none"': { settings: { protocol: "none" } },
			"on an unclaimed provider": { use: "other" },
			"with damaged details": { shape: { edit: damage } },
			"under a generic override": {
				prepare: (home) => home.write("compaction-policy.json", { models: ["other/other-1"] }),
			},
		};
		for (const [path, { use, prepare, ...options }] of Object.entries(paths)) {
			test(`compacting ${path} keeps the whole history`, async (t) => {
				const { pi, facts } = await resume(t, format, options);
				prepare?.(pi.home, pi.emulator);
				if (use) await pi.use(use);
				await pi.compact();
				assertKnowsOnce(await pi.prompt(), facts);
				await pi.restart({ alone: true });
				assertOnSummary(await pi.prompt(), facts);
			});
		}
	});
}

const WRITERS = {
	nijaru: "nijaru/pi-provider-compaction",
	algal: "pi-openai-server-compaction",
	angribot: "pi-openai-server-compaction",
};
const writerOf = (name) => WRITERS[/\w+/.exec(name)[0]] ?? "pi-codex-compact";
const OPAQUE = FORMATS["narumitw 1"];

test("placeholders from several compactions, over more than the window, are rebuilt in pieces", async (t) => {
	const small = { windows: { other: 20_000 }, pi: { compaction: { reserveTokens: 4000 } } };
	const { pi, facts } = await resume(t, OPAQUE, { ...small, shape: { rounds: 3, exchanges: 30 } });
	await pi.use("other");
	assertOnSummary(await pi.prompt(), facts);
	assert.ok(pi.emulator.all("transcript").length > 3);
});

for (const [hook, redactor] of Object.entries(REDACTORS)) {
	test(`the history behind a placeholder passes a ${hook} hook and context edits before it is summarised`, async (t) => {
		const { options, facts } = foreignSession(OPAQUE);
		const seed = (manager, emulator) => {
			exchange(manager, "HIDDEN-1 and SHOWN-1");
			const withdrawn = exchange(manager, "HIDDEN");
			options.seed(manager, emulator);
			manager.appendContextEdit(withdrawn, null);
		};
		const pi = await startPi(t, { ...options, seed, after: [redactor] });
		await pi.use("other");
		assertOnSummary(await pi.prompt(), [...facts, "SHOWN-1"]);
		assert.deepEqual(kindsThatSent(pi, "HIDDEN"), []);
	});
}

test("a real summary that the other extension saved later is used as it is", async (t) => {
	const { pi, facts } = await resume(t, OPAQUE);
	const data = { entryId: pi.compactions[0].id, checkpointId: "id-1", summary: facts.slice(0, 4).join(" ") };
	pi.session.sessionManager.appendCustomEntry("codex-compact:plaintext-v1", data);
	await pi.use("other");
	assertOnSummary(await pi.prompt(), facts);
	assert.deepEqual(pi.emulator.all("transcript"), []);
});

test("a placeholder is known by its wording when the details are gone", async (t) => {
	const { pi, facts } = await resume(t, FORMATS["nijaru 1"], { shape: { edit: () => undefined } });
	assertOnSummary(await pi.prompt(), facts);
	assertNotices(pi, REBUILT);
});

for (const [format, field, value] of [
	["nijaru 2", "accountId", "another"],
	["nijaru 2", "endpoint", "http://127.0.0.1:1/codex"],
	["nijaru 3", "azureDeployment", "green"],
	["nijaru 3", "sourceLeafId", "another"],
	["Criogaid", "baseUrl", "http://127.0.0.1:1/v1"],
	["narumitw 1", "modelId", "gpt-6-luna"],
	["algal 2", "modelKey", "openai-codex:openai-codex-responses:gpt-6.2-sol:free"],
]) {
	test(`${format} with another ${field} is not replayed`, async (t) => {
		const edit = (details) => JSON.parse(JSON.stringify(details, (key, old) => (key === field ? value : old)));
		const { pi, facts } = await resume(t, FORMATS[format], { shape: { edit } });
		assertOnSummary(await pi.prompt(), facts);
		assert.ok(pi.emulator.exchanges.every((exchange) => !exchange.hasCheckpoint));
	});
}

for (const [name, format] of Object.entries(FORMATS).filter(([, { placeholder }]) => placeholder)) {
	describe(`${name}, when no real summary can be made`, () => {
		const failSummaries = (_home, emulator) => {
			emulator.fail("summary", { status: 400 });
			emulator.fail("transcript", { status: 400 }, 1);
		};

		test("compaction is cancelled, and the user is always told why and how to go on", async (t) => {
			const { pi, facts } = await resume(t, format, { prepare: failSummaries, settings: { notifyOnFallback: false } });
			await assert.rejects(pi.compact(), /cancelled/);
			assertNotices(
				pi,
				REBUILT,
				new RegExp(`cancelled: ${writerOf(name)} left only a placeholder.*Emulated.*allowLossyNativeFallback`),
			);
			assertOnCheckpoint(await pi.prompt(), facts);
		});

		test("allowLossyNativeFallback goes on, with a warning", async (t) => {
			const settings = { allowLossyNativeFallback: true };
			const { pi } = await resume(t, format, { prepare: failSummaries, settings, lossy: true });
			assert.ok(!(await pi.compact()).fromHook);
			assertNotices(pi, REBUILT, /Compacting anyway.*can no longer read that history/);
		});

		test("an exception of ours cancels too", async (t) => {
			const { pi } = await resume(t, format);
			t.mock.method(pi.session.settingsManager, "getSettings", () => assert.fail("a bug"));
			await assert.rejects(pi.compact(), /cancelled/);
			assertNotices(pi, /cancelled: .*a bug/);
		});

		test("a turn goes ahead with a warning, and the next prompt tries again", async (t) => {
			const { pi, facts } = await resume(t, format, { prepare: failSummaries });
			await pi.use("other");
			await pi.work(2, 100);
			assertNotices(pi, /gets the text summary/, REBUILT, /could not be rebuilt/);
			assertOnSummary(await pi.prompt(), facts);
		});
	});
}

for (const order of ["before", "after"]) {
	const windowOf = (ctx) =>
		ctx.sessionManager.getBranch().findLast((entry) => entry.type === "compaction").details.replacementHistory;
	const rivals = {
		/** Marks the summary in the context, and swaps the mark in the payload. */
		"by a marker": (api) => {
			const marker = { role: "user", content: [{ type: "text", text: "[MARK]" }], timestamp: 0 };
			api.on("context", ({ messages }) => ({ messages: [marker, ...messages.slice(3)] }));
			api.on("before_provider_request", ({ payload }, ctx) => ({
				...payload,
				input: payload.input.flatMap((item) =>
					item.content?.[0]?.text === "[MARK]" ? windowOf(ctx).map(({ created_by, ...rest }) => rest) : item,
				),
			}));
		},
		/** Replaces everything before the first message that follows the compaction. */
		"in the payload": (api) =>
			api.on("before_provider_request", ({ payload }, ctx) => {
				const later = payload.input.slice(payload.input.findIndex((item) => JSON.stringify(item).includes("PAST-6")));
				return { ...payload, input: [...windowOf(ctx).map(({ created_by, ...rest }) => rest), ...later] };
			}),
	};
	for (const [how, rival] of Object.entries(rivals)) {
		test(`with its writer loaded ${order} us and replaying ${how}, the checkpoint is sent once, with one notice`, async (t) => {
			const sourceInfo = { extensions: ["./vendor/pi-codex-compact/index.ts"] };
			const { pi, facts } = await resume(t, OPAQUE, { [order]: [rival], pi: order === "after" ? sourceInfo : {} });
			for (let turn = 0; turn < 2; turn++) {
				const request = await pi.prompt();
				assertOnCheckpoint(request, facts);
				assert.equal(request.body.input.filter((item) => item.type === "compaction").length, 1);
			}
			assertNotices(pi, /conflicts with pi-codex-compact/);
		});
	}
}

test("a turn does not rebuild the summary that background work is rebuilding after a refusal", async (t) => {
	const { pi, facts } = await resume(t, OPAQUE);
	const error = { message: "The encrypted content could not be verified.", code: "invalid_encrypted_content" };
	for (const kind of ["native", "summary"]) pi.emulator.fail(kind, { status: 400, body: { error } });
	const { promise: hold, resolve: release } = Promise.withResolvers();
	pi.emulator.fail("transcript", { hold }, 1);
	await pi.approachThreshold();
	await until(() => pi.emulator.all("native").length > 0 && pi.emulator.all("transcript").length > 0);

	const turn = await pi.prompt().finally(release);
	assert.equal(pi.emulator.all("transcript").length, 1);
	assertOnCheckpoint(turn, facts);
});
