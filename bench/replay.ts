/** Plays a day through the real Pi against the emulator. */
import assert from "node:assert/strict";
import { Type } from "typebox";
import { Pi } from "../test/support/pi.ts";
import { accountFor, modelOf, piCompactionOf } from "./accounts.ts";
import { callTimes, SIZES } from "./assumptions.ts";
import { onVirtualClock, SHORTEST_TIMER_MS } from "./clock.ts";
import { answerOf, promptText, resultText, textOf } from "./texts.ts";

const isSplitTurn = ({ kind, raw }) => kind === "transcript" && raw.includes("[What did the user ask for?]");

/** The parts of the model and of the tool. `next` is the reply that the model will give when it is next asked. */
class Script {
	next = 0;

	constructor(day, seed, sleep) {
		Object.assign(this, { day, sleep, times: callTimes(seed) });
	}

	respond = (exchange) => {
		if (isSplitTurn(exchange)) return { text: textOf("## Original Request", SIZES.splitTurn) };
		return exchange.kind === "turn" ? answerOf(this.day, this.next++) : undefined;
	};

	latencyMs = (exchange) => {
		if (exchange.kind === "turn") return this.day[this.next - 1].turnMs;
		if (exchange.kind === "native") return this.times.native();
		if (exchange.kind === "warm-up") return this.times.warmUp();
		return isSplitTurn(exchange) ? this.times.splitTurn() : this.times.summary();
	};

	tool = (pi) =>
		pi.registerTool({
			name: "work",
			label: "work",
			description: "Does one step of the work.",
			parameters: Type.Object({ part: Type.Number() }),
			execute: async (_id, { part }) => {
				if (part === 0) await this.sleep(this.day[this.next].idleMs);
				return { content: [{ type: "text", text: resultText(this.day, this.next, part) }], details: {} };
			},
		});
}

/**
 * `setup` has a `route` and a `seed`, and may have a `window`, our `settings`, or `alone` with or without
 * `piCompactsAt`. `onRequest` sees each request that reaches the provider.
 */
export function replay(day, setup, onRequest = undefined) {
	assert.ok(
		day.every((reply) => reply.turnMs >= SHORTEST_TIMER_MS),
		"a turn is too short for the clock to see",
	);
	return onVirtualClock(async (sleep) => {
		const script = new Script(day, setup.seed, sleep);
		const latencyMs = (exchange) => {
			onRequest?.(exchange);
			return script.latencyMs(exchange);
		};
		const pi = await Pi.start({
			route: setup.route,
			alone: setup.alone,
			settings: setup.settings,
			window: modelOf(setup).contextWindow,
			pi: { compaction: piCompactionOf(setup) },
			tool: script.tool,
			emulator: { sizes: SIZES, respond: script.respond, latencyMs, forgetBodies: true },
		});
		try {
			// Pi passes over a models.json that it cannot read, and would then call the real provider.
			assert.ok(pi.session.model.baseUrl.startsWith(pi.emulator.url), "the model does not point at the emulator");
			const start = Date.now();
			while (script.next < day.length) {
				const { idleMs, compactsFirst } = day[script.next];
				await sleep(idleMs);
				if (compactsFirst) await pi.compact();
				const reply = await pi.tryPrompt(promptText(day, script.next));
				assert.ok(reply.stopReason === "stop", `reply ${script.next + 1} failed: ${reply.errorMessage}`);
			}
			assert.deepEqual(pi.errors, []);
			// After a refusal Pi would compact by itself, and the figures would be those of the fallback.
			const refused = pi.emulator.rejected().find(({ kind }) => kind !== "turn");
			assert.ok(!refused, `a ${refused?.kind} request was refused: ${refused?.error}`);
			return accountFor(day, setup, {
				elapsedMs: Date.now() - start,
				requests: pi.emulator.exchanges.filter((exchange) => exchange.usage),
				compactions: pi.compactions.map(({ tokensBefore, details }) => ({
					tokensBefore,
					hasCheckpoint: Boolean(details?.checkpoint),
				})),
			});
		} finally {
			await pi.stop();
		}
	});
}
