/**
 * Days of work at a measured pace. A day is a list of replies, each with:
 * - `prompt`, the size of what the user typed before it, or else `results`, the sizes of the tool results that it reads;
 * - `output`, its own size;
 * - `idleMs`, the time that the user or the tools took, and `turnMs`, the time that the model took.
 */

import { between, randomSource } from "../scripts/random.ts";
import { writingMs } from "./assumptions.ts";

/** From three public Pi conversations in badlogic/pi-mono (MIT), with 1,407 replies and 220 prompts. */
export const PACE = {
	ranks: [0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 1 - 1 / 1407],
	// The first column was not measured.
	growth: [70, 115, 183, 365, 620, 1090, 2314, 7714, 30_863],
	seconds: [3, 4, 4, 6, 10, 39, 130, 271, 33_648],
	output: [40, 70, 87, 114, 219, 477, 1120, 2269, 16_099],
	promptShare: 220 / 1407,
	burstShare: 0.016,
	burstAfterBurst: 0.23,
	replies: [440, 500],
};

/** A power law between measured quantiles. That gives the measured mean growth, which a straight line overshoots. */
function quantile(values, rank) {
	const above = PACE.ranks.findIndex((known) => known > rank);
	if (above < 0) return values.at(-1);
	const [low, high] = [PACE.ranks[above - 1], PACE.ranks[above]];
	const share = Math.log((1 - rank) / (1 - low)) / Math.log((1 - high) / (1 - low));
	return values[above - 1] * (values[above] / values[above - 1]) ** share;
}

function* drawReplies(seed) {
	const random = randomSource(`day ${seed}`);
	const { burstShare, burstAfterBurst, promptShare } = PACE;
	const burstAfterCalm = (burstShare * (1 - burstAfterBurst)) / (1 - burstShare);
	const rankAmong = (isTop, share) => (isTop ? between(1 - share, 1, random()) : between(0, 1 - share, random()));
	let isBurst = false;
	for (let index = 0; ; index++) {
		isBurst = random() < (isBurst ? burstAfterBurst : burstAfterCalm);
		const sizeRank = index === 0 ? 0.25 : rankAmong(isBurst, burstShare);
		// Prompts are short and follow the longest gaps. So a burst comes as fast as any other step, which is the hard case.
		const isPrompt = index === 0 || (sizeRank < 0.5 && random() < 2 * promptShare);
		const gapMs = Math.round(quantile(PACE.seconds, rankAmong(isPrompt, promptShare)) * 1000);
		const output = Math.round(quantile(PACE.output, sizeRank));
		const input = Math.round(quantile(PACE.growth, sizeRank)) - output;
		const turnMs = Math.min(gapMs, writingMs(output));
		yield { prompt: isPrompt ? input : 0, results: isPrompt ? [] : [input], output, idleMs: gapMs - turnMs, turnMs };
	}
}

export function growthOf({ prompt, results, output }) {
	return results.reduce((sum, tokens) => sum + tokens, prompt + output);
}

/** A day of the usual length, or one that goes on until it has added `tokens`. */
export function drawDay(seed, tokens = undefined) {
	const replies = drawReplies(seed);
	if (tokens) return takeTokens(replies, tokens);
	return replies.take(Math.round(between(...PACE.replies, randomSource(`length ${seed}`)()))).toArray();
}

export function takeTokens(replies, tokens) {
	const day = [];
	let added = 0;
	for (const reply of replies) {
		if (added >= tokens) break;
		day.push(reply);
		added += growthOf(reply);
	}
	return day;
}
