/** Plays a conversation through the real Pi against the emulator. */
import assert from "node:assert/strict";
import { Type } from "typebox";
import { Pi } from "../test/support/pi.ts";
import { accountFor, piCompactionOf } from "./accounts.ts";
import { callTimes, SIZES } from "./assumptions.ts";
import { onVirtualClock, SHORTEST_TIMER_MS } from "./clock.ts";
import { answerOf, textOf } from "./texts.ts";

const isSplitTurn = ({ kind, raw }) => kind === "transcript" && raw.includes("[What did the user ask for?]");

/** Our instruction names a size, and Pi's does not. */
function summaryTokens({ raw }) {
	const asked = /waiting for this reply\. Use about ([\d,]+) tokens/.exec(raw)?.[1];
	return asked ? Number(asked.replaceAll(",", "")) : SIZES.piSummary;
}

/** The parts of the model and of the tool. `next` is the reply that the model will give when it is next asked. */
class Script {
	next = 0;
	#tokensToReadAgain = 0;

	constructor(conversation, { seed, model }, sleep) {
		Object.assign(this, { conversation, model, sleep, times: callTimes(seed) });
	}

	respond = (exchange) => {
		if (isSplitTurn(exchange)) return { text: textOf("## Original Request", SIZES.splitTurn) };
		return exchange.kind === "turn" ? answerOf(this.conversation, this.next++) : undefined;
	};

	latencyMs = ({ kind, usage }) => {
		if (kind === "turn") return this.conversation[this.next - 1].turnMs;
		if (kind === "warm-up") return this.times.warmUp();
		const isCheckpoint = kind === "native" && this.model.api !== "anthropic-messages";
		return isCheckpoint ? this.times.checkpoint() : this.times.text(usage.output);
	};

	tool = (pi) => {
		pi.on("session_compact", () => {
			this.#tokensToReadAgain = SIZES.readAgain;
		});
		pi.registerTool({
			name: "work",
			label: "work",
			description: "Does one step of the work.",
			parameters: Type.Object({ part: Type.Number() }),
			execute: async (_id, { part }) => {
				const { idleMs, results } = this.conversation[this.next];
				const text = textOf(`Result ${this.next}.${part}`, results[part] + this.#tokensToReadAgain);
				this.#tokensToReadAgain = 0;
				if (part === 0) await this.sleep(idleMs);
				return { content: [{ type: "text", text }], details: {} };
			},
		});
	};
}

/** `setup` is a `Setup` with a `route`. `onRequest` sees each request that reaches the provider. */
export function replay(conversation, setup, onRequest = undefined) {
	assert.ok(
		conversation.every((reply) => reply.turnMs >= SHORTEST_TIMER_MS),
		"a turn is too short for the clock to see",
	);
	return onVirtualClock(async (sleep) => {
		const script = new Script(conversation, setup, sleep);
		const latencyMs = (exchange) => {
			onRequest?.(exchange);
			return script.latencyMs(exchange);
		};
		const sizes = { summary: summaryTokens, checkpoint: SIZES.checkpoint };
		const pi = await Pi.start({
			route: setup.route,
			alone: setup.alone,
			settings: setup.settings,
			window: setup.model.contextWindow,
			pi: { compaction: piCompactionOf(setup) },
			tool: script.tool,
			emulator: { sizes, respond: script.respond, latencyMs, forgetBodies: true },
		});
		try {
			// Pi passes over a models.json that it cannot read, and would then call the real provider.
			assert.ok(pi.session.model.baseUrl.startsWith(pi.emulator.url), "the model does not point at the emulator");
			const start = Date.now();
			while (script.next < conversation.length) {
				const { prompt, idleMs, compactsFirst } = conversation[script.next];
				await sleep(idleMs);
				if (compactsFirst) await pi.compact();
				const reply = await pi.tryPrompt(textOf(`Prompt ${script.next}`, prompt));
				assert.ok(reply.stopReason === "stop", `reply ${script.next + 1} failed: ${reply.errorMessage}`);
			}
			assert.deepEqual(pi.errors, []);
			// After a refusal Pi would compact by itself, and the figures would be those of the fallback.
			const refused = pi.emulator.rejected().find(({ kind }) => kind !== "turn");
			assert.ok(!refused, `a ${refused?.kind} request was refused: ${refused?.error}`);
			const requests = pi.emulator.exchanges.filter((exchange) => exchange.usage);
			return accountFor(conversation, setup, { elapsedMs: Date.now() - start, requests, branch: pi.branch });
		} finally {
			await pi.stop();
		}
	});
}
