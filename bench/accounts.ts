import { DEFAULT_COMPACTION_SETTINGS, type SessionEntry } from "@earendil-works/pi-coding-agent";
import type { TokenUsage } from "../src/contract.ts";
import type { PiModel } from "../src/identity/route.ts";
import type { Settings } from "../src/settings/settings.ts";
import { readDetails } from "../src/storage/details.ts";
import { estimateMessage, inputTokens } from "../src/tokens.ts";
import { priced } from "../src/usage.ts";
import { SIZES } from "./assumptions.ts";
import { type Conversation, sum } from "./conversation.ts";

/** One way to play a conversation. */
export interface Setup {
	model: PiModel;
	/** For the times that calls take. */
	seed: number;
	settings?: Partial<Settings>;
	/** Without the extension. */
	alone?: boolean;
	/** Moves Pi's threshold, as a user without the extension would. */
	piCompactsAt?: number;
}

/** A request that the provider billed. */
export interface Billed {
	kind: "turn" | "warm-up" | "native" | "summary" | "transcript";
	usage: TokenUsage;
}

/** Every figure adds up over conversations. */
export type Account = ReturnType<typeof accountFor>;

/** As a multiple of `keepRecentTokens`. */
const SHORT_TAIL = 1.5;

export function piCompactionOf({ model, piCompactsAt }: Setup): { reserveTokens: number; keepRecentTokens: number } {
	const { reserveTokens, keepRecentTokens } = DEFAULT_COMPACTION_SETTINGS;
	const reserve = piCompactsAt ? model.contextWindow - piCompactsAt : 0;
	return { reserveTokens: Math.max(reserveTokens, reserve), keepRecentTokens };
}

/**
 * What a conversation cost in time and money. The wait is all the time that it took beyond its own turns and pauses,
 * whatever caused it.
 */
export function accountFor(
	conversation: Conversation,
	setup: Setup,
	{ elapsedMs, requests, branch }: { elapsedMs: number; requests: Billed[]; branch: SessionEntry[] },
) {
	const { model } = setup;
	const cost = ({ usage }: Billed): number => priced(model, usage).cost.total;
	const compacting = requests.filter(({ kind }) => kind !== "turn" && kind !== "warm-up");
	// On Anthropic the native call is also what writes the summary.
	const summaries = compacting.filter(({ kind }) => kind !== "native" || model.api === "anthropic-messages");
	const compactions = branch.filter((entry) => entry.type === "compaction");
	const longestShortTail = piCompactionOf(setup).keepRecentTokens * SHORT_TAIL;
	return {
		waitMs: elapsedMs - sum(conversation, (reply) => reply.idleMs + reply.turnMs),
		bill: sum(requests, cost),
		compactingCost: sum(compacting, cost),
		summaries: summaries.filter(({ usage }) => usage.output > SIZES.splitTurn).length,
		summaryCost: sum(summaries, cost),
		summaryInput: sum(summaries, ({ usage }) => inputTokens(priced(model, usage))),
		summaryCached: sum(summaries, ({ usage }) => usage.cacheRead),
		compactions: compactions.length,
		checkpoints: compactions.filter(({ details }) => readDetails(details)?.checkpoint).length,
		afterBreaks: compactions.filter(({ details }) => readDetails(details)?.reason === "compactWhenIdle").length,
		shortTails: compactions.filter(({ firstKeptEntryId, id }) => {
			const [from, to] = [firstKeptEntryId, id].map((wanted) => branch.findIndex((entry) => entry.id === wanted));
			return sum(branch.slice(from, to), conversationTokens) <= longestShortTail;
		}).length,
	};
}

function conversationTokens(entry: SessionEntry): number {
	return entry.type === "message" && entry.message.role !== "system" ? estimateMessage(entry.message) : 0;
}

export function addUp(accounts: Account[]): Account {
	const keys = Object.keys(accounts[0] ?? {}) as (keyof Account)[];
	return Object.fromEntries(keys.map((key) => [key, sum(accounts, (account) => account[key])])) as Account;
}
