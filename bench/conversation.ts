/** One reply of the model, with what led to it. Sizes are in tokens. */
export interface Reply {
	/** What the user typed before it. */
	prompt: number;
	/** The tool results that it reads. It follows a prompt if there are none. */
	results: number[];
	output: number;
	/** The time that the user or the tools took. */
	idleMs: number;
	/** The time that the model took. */
	turnMs: number;
	/** The user runs `/compact` before the prompt. Only the real Pi plays this. */
	compactsFirst?: boolean;
}

/** A conversation as sizes and times, without its text. */
export type Conversation = Reply[];

/** The virtual clock does not see a shorter one. */
const SHORTEST_TURN_MS = 1000;

/** Divides the time since the last reply between the model and whoever it waited for. */
export function splitGap(gapMs: number, modelMs: number): Pick<Reply, "idleMs" | "turnMs"> {
	const turnMs = Math.max(SHORTEST_TURN_MS, Math.round(Math.min(gapMs, modelMs)));
	return { idleMs: Math.max(0, Math.round(gapMs) - turnMs), turnMs };
}

export function sum<Item>(items: readonly Item[], part: (item: Item) => number): number {
	return items.reduce((total, item) => total + part(item), 0);
}

export function growthOf({ prompt, results, output }: Reply): number {
	return prompt + sum(results, (tokens) => tokens) + output;
}

/** By the tokens that it adds. */
export function ofMedianSize(conversations: Conversation[]): Conversation | undefined {
	const sorted = conversations.toSorted((first, second) => sum(first, growthOf) - sum(second, growthOf));
	return sorted[sorted.length >> 1];
}
