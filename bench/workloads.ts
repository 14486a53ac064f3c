import { setTimeout as sleep } from "node:timers/promises";
import { filler } from "../test/support/work-tool.ts";
import { SPEED } from "./clock.ts";

/** A seeded source of sizes and delays. */
export function randomSource(seed) {
	let state = Math.imul(seed + 1, 0x9e3779b9) >>> 0;
	const uniform = (low, high) => {
		state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
		return low + ((high - low) * state) / 2 ** 32;
	};
	return { uniform, skewed: (low, high) => Math.round(Math.exp(uniform(Math.log(low), Math.log(high)))) };
}

const THRESHOLD = 272_000 - 16_384;
/** In characters. Most results are small and a few are near the 50 KB at which Pi's tools cut them. */
const TOOL_RESULT = [500, 50_000];

/** One prompt and a tool loop whose results add up to `tokens`. */
function toolLoop({ pi, random, results }, tokens, [low, high] = TOOL_RESULT) {
	const stepOverhead = 80 + pi.emulator.sizes.commentary * 4;
	for (let left = tokens * 4; left > 0; left -= results.at(-1) + stepOverhead)
		results.push(Math.min(left, random.skewed(low, high)));
	return pi.work(results.length, 0);
}

async function chat(run, longPauseMinutes) {
	const { pi, random } = run;
	const exchanges = Math.round(random.uniform(125, 145));
	for (let exchange = 1; exchange <= exchanges; exchange++) {
		pi.emulator.sizes.reply = random.skewed(300, 3000);
		if (random.uniform(0, 1) < 0.3) await toolLoop(run, random.skewed(2000, 20_000));
		else await pi.prompt(filler(random.skewed(100, 12_000)));
		await sleep((exchange % 60 === 0 ? longPauseMinutes * 60_000 : random.skewed(5000, 120_000)) / SPEED);
	}
}

export const WORKLOADS = {
	"tool loop": {
		async run(run) {
			for (let task = 0; task < 8; task++) await toolLoop(run, run.random.uniform(50_000, 160_000));
		},
	},
	// Pi's cheapest case: it makes one summary call, and reads little but the first 2,000 characters of each result.
	"bare tool loop": {
		run(run) {
			run.pi.emulator.sizes.commentary = 0;
			return toolLoop(run, run.random.uniform(760_000, 900_000));
		},
	},
	chat: { run: (run) => chat(run, 35) },
	"chat on Anthropic": { route: "anthropic", run: (run) => chat(run, 35) },
	"huge results": { run: (run) => toolLoop(run, run.random.uniform(550_000, 700_000), [80_000, 320_000]) },
	"ends just under": { run: (run) => toolLoop(run, THRESHOLD - run.random.uniform(4000, 9000)) },
	"cold resume": {
		async run(run) {
			await toolLoop(run, run.random.uniform(150_000, 190_000));
			await run.pi.restart({ between: () => run.pi.emulator.cache.clear() });
			await run.pi.compact();
			await toolLoop(run, 60_000);
		},
	},
	"smaller window": {
		async run(run) {
			await toolLoop(run, run.random.uniform(150_000, 190_000));
			await run.pi.use("openai");
			await toolLoop(run, run.random.uniform(120_000, 160_000));
		},
		windows: { openai: 128_000 },
	},
	"64k window": { window: 64_000, run: (run) => toolLoop(run, run.random.uniform(180_000, 240_000)) },
	"1M window": {
		window: 1_000_000,
		run: (run) => toolLoop(run, run.random.uniform(1_150_000, 1_300_000), [8000, 50_000]),
	},
};
