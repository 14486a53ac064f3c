import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { cachedShare } from "../support/expect.ts";
import { editsPayload, ORDERS, REDACTORS, replacesInPayload } from "../support/other-extensions.ts";
import { besidePi, startCompacted, startPi } from "../support/pi.ts";
import {
	assertRecalls,
	backgroundFinished,
	carriesSummary,
	hasNative,
	kindsThatSent,
	readIn,
	refusals,
	sideRequests,
	WAYS,
} from "../support/requests.ts";
import { filler } from "../support/work-tool.ts";

/** The word is at the end of the file, past what Pi's summariser reads, so Pi alone never sends it. */
async function readSecretFile(pi) {
	const path = pi.home.write(`${pi.home.cwd}/notes.txt`, `${filler(3000)} HIDDEN-file`);
	await pi.prompt(`calls: ${JSON.stringify([{ name: "read", arguments: { path } }])}`);
	assert.match(pi.file, /HIDDEN-file/);
}

for (const order of ORDERS) {
	describe(`an extension that loads ${order} this one`, () => {
		for (const [way, options] of Object.entries(WAYS)) {
			test(`on ${way}, what it scrubs from every payload is never sent`, async (t) => {
				const { alone, ours, pi } = await besidePi(t, { ...options, [order]: [REDACTORS.payload] }, async (pi) => {
					await pi.prompt("The password is HIDDEN-prompt.");
					await readSecretFile(pi);
					const facts = await pi.chat(3);
					await pi.compact();
					await assertRecalls(pi, facts);
					return { file: kindsThatSent(pi, "HIDDEN-file"), prompt: kindsThatSent(pi, "HIDDEN-prompt") };
				});
				assert.deepEqual(alone, { file: [], prompt: ["transcript"] });
				assert.deepEqual(ours, { file: [], prompt: [] });
				assert.doesNotMatch(readIn(pi.emulator.last()), /HIDDEN/);
				assert.ok(pi.compactions[0].fromHook);
				assert.equal(pi.emulator.last().hasCheckpoint, hasNative(options.route));
			});
		}

		for (const route of ["codex", "anthropic", "completions"]) {
			test(`on ${route}, what it scrubs in place stays out of the background work`, async (t) => {
				const scrub = (value) => {
					for (const [key, field] of Object.entries(value ?? {})) {
						if (typeof field === "string") value[key] = field.replaceAll("HIDDEN-file", "[redacted]");
						else if (typeof field === "object") scrub(field);
					}
				};
				const pi = await startPi(t, { route, [order]: [editsPayload(scrub)] });
				await readSecretFile(pi);
				await pi.approachThreshold();
				await pi.crossThreshold();
				await pi.prompt();
				assert.ok(pi.compactions[0].fromHook);
				assert.deepEqual(kindsThatSent(pi, "HIDDEN-file"), []);
			});
		}

		for (const route of ["codex", "azure", "anthropic", "completions"]) {
			test(`on ${route}, its other edits reach the compaction, which reads the cache`, async (t) => {
				const edit = replacesInPayload(/Does one step of the work/g, "Takes one stride");
				const pi = await startPi(t, { route, [order]: [edit] });
				// Pi's summariser would read all of this, so a transcript is never the cheaper way.
				await pi.prompt(filler(60_000));
				await pi.chat(3);
				await pi.compact();
				assert.deepEqual(pi.emulator.all("transcript"), []);
				for (const request of sideRequests(pi)) {
					assert.ok(request.raw.includes("Takes one stride"), request.kind);
					assert.ok(cachedShare(request) > 0.9, `${request.kind} read ${cachedShare(request)} from the cache`);
				}
			});
		}

		for (const route of ["codex", "gateway", "anthropic"]) {
			test(`on ${route}, once installed it also scrubs the prompts that a compaction keeps in clear`, async (t) => {
				const pi = await startPi(t, { route, window: 272_000 });
				// In lower case it is no fact, so neither the checkpoint nor the summary holds it.
				await pi.prompt("The password is swordfish.");
				await pi.work(4, 12_000);
				await pi.chat(2);
				await pi.compact();
				assert.match(readIn(await pi.prompt()), /swordfish/);

				await pi.restart({ [order]: [replacesInPayload(/swordfish/g, "[redacted]")] });
				const next = await pi.prompt();
				assert.doesNotMatch(readIn(next), /swordfish/);
				assert.ok(next.hasCheckpoint);
			});

			test(`on ${route}, its edit of the summary's wording does not cost the checkpoint`, async (t) => {
				const edit = replacesInPayload(/The conversation history before/g, "The history before");
				const { pi, facts } = await startCompacted(t, { route, [order]: [edit] });
				await assertRecalls(pi, facts);
				assert.ok(pi.emulator.last().hasCheckpoint);
			});
		}

		const SPOILERS = {
			"alters the opaque item": ["codex", replacesInPayload(/("encrypted_content":")[^"]{200,}/g, "$1[redacted]")],
			"alters the signed block": ["anthropic", replacesInPayload(/## Goal/g, "## Aim")],
			"drops the opaque item": [
				"openai",
				editsPayload((payload) => ({ ...payload, input: payload.input.filter(({ type }) => type !== "compaction") })),
			],
			"sends the request to another model": [
				"openai",
				editsPayload((payload) => ({ ...payload, model: "gpt-6-luna" })),
			],
		};
		for (const [name, [route, spoiler]] of Object.entries(SPOILERS)) {
			test(`if it ${name}, the summary is sent`, async (t) => {
				const { pi, facts } = await startCompacted(t, { route });
				await pi.restart({ [order]: [spoiler] });
				await assertRecalls(pi, facts);
				assert.ok(carriesSummary(pi.emulator.last()));
				assert.deepEqual(pi.emulator.exchanges.filter(({ hasCheckpoint }) => hasCheckpoint).length, 0);

				await pi.restart({ [order]: [] });
				assert.ok((await pi.prompt()).hasCheckpoint, "the checkpoint was not retired");
			});
		}

		for (const [hook, redactor] of Object.entries(REDACTORS)) {
			for (const route of ["openai", "anthropic", "completions"]) {
				test(`on ${route}, its ${hook} hook holds for a /compact before any turn has met it`, async (t) => {
					const { alone, ours } = await besidePi(t, { route }, async (pi) => {
						await readSecretFile(pi);
						const facts = await pi.chat(3);
						await pi.restart({ [order]: [redactor] });
						pi.emulator.exchanges.length = 0;
						await pi.compact();
						await assertRecalls(pi, facts);
						return kindsThatSent(pi, "HIDDEN-file");
					});
					assert.deepEqual({ alone, ours }, { alone: [], ours: [] });
				});
			}
		}

		const schema = { type: "object", properties: { verdict: { type: "string" } } };
		const FORMATS = {
			openai: ({ text }) => ({ text: { ...text, format: { type: "json_schema", name: "reply", schema } } }),
			anthropic: ({ output_config }) => ({
				output_config: { ...output_config, format: { type: "json_schema", schema } },
			}),
			completions: () => ({ response_format: { type: "json_schema", json_schema: { name: "reply", schema } } }),
		};
		for (const [route, format] of Object.entries(FORMATS)) {
			for (const restarts of [false, true]) {
				test(`on ${route}, its JSON output format holds for turns alone${restarts ? ", after a restart" : ""}`, async (t) => {
					const pi = await startPi(t, { route, [order]: [editsPayload((body) => ({ ...body, ...format(body) }))] });
					await pi.chat(4);
					if (restarts) await pi.restart();
					assert.ok((await pi.compact()).fromHook);
					await pi.prompt();
					assert.deepEqual(kindsThatSent(pi, "json_schema"), ["turn"]);
					assert.match(pi.emulator.last().raw, /json_schema/);
					assert.deepEqual(refusals(pi), []);
				});
			}
		}
	});
}

for (const route of ["openai", "codex", "gateway", "anthropic"]) {
	test(`on ${route}, where no extension edits requests, a restart and /compact make a checkpoint`, async (t) => {
		const pi = await startPi(t, { route });
		const facts = await pi.chat();
		await pi.restart();
		await pi.compact();
		await assertRecalls(pi, facts);
		assert.ok(pi.emulator.last().hasCheckpoint);
	});
}

test("a result prepared before a redactor was installed is not used after the restart", async (t) => {
	const pi = await startPi(t);
	await readSecretFile(pi);
	await pi.approachThreshold();
	await backgroundFinished(pi);
	await pi.restart({ after: [REDACTORS.payload] });
	await pi.crossThreshold();
	assert.equal(pi.compactions.length, 1);
	assert.doesNotMatch(readIn(await pi.prompt()), /HIDDEN/);
});
