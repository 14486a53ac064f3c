/** Plays a day through the real Pi against the emulator. */
import assert from "node:assert/strict";
import { Type } from "typebox";
import { Pi } from "../test/support/pi.ts";
import { filler } from "../test/support/work-tool.ts";
import { accountFor, modelOf, piCompactionOf } from "./accounts.ts";
import { callTimes, SIZES } from "./assumptions.ts";
import { onVirtualClock, SHORTEST_TIMER_MS } from "./clock.ts";

/** The emulator counts `[{"name":"work","arguments":{"part":0}}]` as output. */
const TOKENS_PER_CALL = 10;

const textOf = (label, tokens) => `${label} ${filler(Math.max(0, tokens * 4 - label.length - 2))}.`;
const isSplitTurn = ({ kind, raw }) => kind === "transcript" && raw.includes("[What did the user ask for?]");

/** The parts of the model and of the tool. `next` is the reply that the model will give when it is next asked. */
class Script {
	next = 0;

	constructor(day, seed, sleep) {
		Object.assign(this, { day, sleep, times: callTimes(seed) });
	}

	respond = (exchange) => {
		if (isSplitTurn(exchange)) return { text: textOf("## Original Request", SIZES.splitTurn) };
		if (exchange.kind !== "turn") return undefined;
		const { output } = this.day[this.next++];
		const calls = this.day[this.next]?.results.map((_, part) => ({ name: "work", arguments: { part } })) ?? [];
		const text = textOf(`Reply ${this.next}`, output - calls.length * TOKENS_PER_CALL);
		return calls.length > 0 ? { text, calls } : { text };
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
				const { results, idleMs } = this.day[this.next];
				if (part === 0) await this.sleep(idleMs);
				return { content: [{ type: "text", text: textOf(`Result ${this.next}.${part}`, results[part]) }], details: {} };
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
				const { prompt, idleMs, compactsFirst } = day[script.next];
				await sleep(idleMs);
				if (compactsFirst) await pi.compact();
				await pi.prompt(textOf(`Prompt ${script.next}`, prompt));
			}
			assert.deepEqual(pi.errors, []);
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
