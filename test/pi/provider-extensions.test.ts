import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { getApiProvider } from "@earendil-works/pi-ai/compat";
import { startPi } from "../support/pi.ts";
import { assertRecalls, carriesSummary } from "../support/requests.ts";

const APIS = { anthropicLogin: ["anthropic", "anthropic-messages"], openai: ["openai", "openai-responses"] };

for (const [route, [provider, api]] of Object.entries(APIS)) {
	describe(`on ${route}, a provider extension`, () => {
		for (const ignored of [["fetch"], ["fetch", "onPayload"]]) {
			test(`that ignores ${ignored.join(" and ")} is sent nothing by accident, and gets the summary`, async (t) => {
				const builtIn = getApiProvider(api);
				const blanks = Object.fromEntries(ignored.map((option) => [option, undefined]));
				const streamSimple = (model, context, options) =>
					builtIn.streamSimple(model, context, { ...options, ...blanks });
				const pi = await startPi(t, {
					route,
					before: [(extension) => extension.registerProvider(provider, { api, streamSimple })],
				});

				const facts = [];
				for (let round = 0; round < 2; round++) {
					facts.push(...(await pi.chat()));
					const before = pi.emulator.exchanges.length;
					const { fromHook, details, usage } = await pi.compact();
					const sent = pi.emulator.exchanges.slice(before);
					assert.match(sent.map(({ kind }) => kind).join(), /^(summary|transcript)$/);
					assert.ok(fromHook && !details.checkpoint);
					assert.equal(usage.output, sent[0].usage.output);
				}
				await assertRecalls(pi, facts);
				await pi.command("status");
				assert.ok(carriesSummary(pi.emulator.last()));
				assert.equal(pi.emulator.all("turn").length, facts.length + 1);
			});
		}
	});
}
