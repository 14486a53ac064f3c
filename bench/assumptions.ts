/** What the stand-in provider is assumed to write, and how long it takes. */
import { between, randomSource } from "../scripts/random.ts";

/** In tokens. Where Pi cuts inside a turn, it makes a second, short call for that turn's beginning. */
export const SIZES = {
	summary: 3100,
	splitTurn: 500,
	checkpoint: 14_200,
	// Only the simulation needs these two. They are about what the real Pi sends.
	systemPrompt: 1400,
	instruction: 300,
};

const FIRST_TOKEN_MS = 3000;
const SUMMARY_MS = 45_000;
const NATIVE_MS = 60_000;
const SPREAD = 0.15;

export function writingMs(tokens) {
	return Math.round(between(FIRST_TOKEN_MS, SUMMARY_MS, tokens / SIZES.summary));
}

/** Draws how long each call takes. The nth call of a kind takes the same time in every arm. */
export function callTimes(seed) {
	const around = (kind, ms) => {
		const random = randomSource(`${kind} ${seed}`);
		return () => Math.round(ms * between(1 - SPREAD, 1 + SPREAD, random()));
	};
	return {
		native: around("native", NATIVE_MS),
		summary: around("summary", SUMMARY_MS),
		splitTurn: around("splitTurn", writingMs(SIZES.splitTurn)),
		warmUp: () => FIRST_TOKEN_MS,
	};
}
