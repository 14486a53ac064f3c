/** What the stand-in provider is assumed to write, and how long it takes. */
import { between, randomSource } from "../scripts/random.ts";

/** In tokens. Our own summary comes out at the size that it is asked to have. */
export const SIZES = {
	piSummary: 3100,
	/** Where Pi cuts inside a turn, it makes a second, short call for that turn's beginning. */
	splitTurn: 500,
	checkpoint: 14_200,
	/** The files that the model reads again after any compaction. They join the next tool result. */
	readAgain: 9000,
	// Only the simulation needs these two. They are about what the real Pi sends.
	systemPrompt: 1400,
	piInstruction: 300,
};

const FIRST_TOKEN_MS = 3000;
/** So that 5,500 tokens take 75 seconds. */
const MS_PER_TOKEN = 72_000 / 5500;
const CHECKPOINT_MS = 60_000;
const SPREAD = 0.15;

export function writingMs(tokens: number): number {
	return Math.round(FIRST_TOKEN_MS + tokens * MS_PER_TOKEN);
}

export interface CallTimes {
	checkpoint(): number;
	text(tokens: number): number;
	warmUp(): number;
}

/** Draws how long each call takes. The nth call of a kind is as much faster or slower than usual in every arm. */
export function callTimes(seed: number): CallTimes {
	const spread = (kind: string): ((ms: number) => number) => {
		const random = randomSource(`${kind} ${seed}`);
		return (ms) => Math.round(ms * between(1 - SPREAD, 1 + SPREAD, random()));
	};
	const [aroundCheckpoint, aroundText] = [spread("checkpoint"), spread("text")];
	return {
		checkpoint: () => aroundCheckpoint(CHECKPOINT_MS),
		text: (tokens) => aroundText(writingMs(tokens)),
		warmUp: () => FIRST_TOKEN_MS,
	};
}
