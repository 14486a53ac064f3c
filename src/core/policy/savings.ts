import type { Usage } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { Value } from "typebox/value";
import type { PiModel } from "../../identity/route.ts";
import { leastCompactAt } from "../../settings/compact-at.ts";
import { isFinishedReply } from "../../storage/branch.ts";
import { readDetails, StoredUsage } from "../../storage/details.ts";
import { inputTokens } from "../../tokens.ts";
import { priced, priceFactorOf, sumUsage } from "../../usage.ts";
import type { Situation } from "./situation.ts";
import { GUESSED_TOKENS } from "./sizes.ts";
import type { Snapshot } from "./snapshot.ts";

/** A request of the conversation's own, as the provider counted it. */
export interface Recorded {
	usage: Usage;
	/** Without one, the request counts for the conversation's size and not for its bill. */
	model: PiModel | undefined;
	/** Set if a compaction came between the previous request and this one, to what that took. */
	compaction: Amount | undefined;
}

export interface Amount {
	dollars: number;
	tokens: number;
}

/** What compacting at a smaller size would be like. */
export interface Scenario {
	compactAt: number;
	/** The system prompt and what stands for the history. */
	baseTokens: number;
	tailTokens: number;
	/** What each request of one compaction writes. */
	outputs: number[];
}

export interface Estimate {
	actual: Amount;
	/** What the same requests would have taken, with the compactions and the cache rewrites that follow them. */
	estimated: Amount;
	compactions: number;
	/** A size above which prices rise, which a request passed and would not have. */
	passedStep: number | undefined;
}

const USUAL_COMPACT_AT = 200_000;
const WORTH_TELLING = { dollars: 5, share: 0.3 };
const NOTHING: Amount = { dollars: 0, tokens: 0 };

/** The turns and cache warm-ups among these entries that reported their usage. */
export function readRequests(
	entries: readonly SessionEntry[],
	findModel: (provider: string, id: string) => PiModel | undefined,
): Recorded[] {
	const requests: Recorded[] = [];
	let compaction: Amount | undefined;
	for (const entry of entries) {
		if (entry.type === "compaction") compaction = amountOf(usageOfCompaction(entry));
		const message = entry.type === "message" && isFinishedReply(entry.message) ? entry.message : undefined;
		const warmUp = entry.type === "usage" && entry.kind === "cache_warm" ? entry : undefined;
		const request = message?.role === "assistant" ? message : warmUp;
		if (!request?.usage || !(inputTokens(request.usage) > 0)) continue;
		requests.push({ usage: request.usage, model: findModel(request.provider, request.model), compaction });
		compaction = undefined;
	}
	return requests;
}

/** What the requests took in all, and how much of that went on input that an earlier one had already sent. */
export function measureRereading(requests: readonly Recorded[]): { total: Amount; reread: Amount } {
	let [total, reread, previous] = [NOTHING, NOTHING, 0];
	for (const { usage, model } of requests) {
		const size = inputTokens(usage);
		const tokens = Math.min(previous, size);
		previous = size;
		if (!model) continue;
		const { cost } = priced(model, usage, priceFactorOf(model, usage));
		const cached = Math.min(tokens, usage.cacheRead);
		const dollars =
			cost.cacheRead * share(cached, usage.cacheRead) +
			(cost.input + cost.cacheWrite) * share(tokens - cached, size - usage.cacheRead);
		total = plus(total, amountOf(usage));
		reread = plus(reread, { dollars, tokens });
	}
	return { total, reread };
}

/** The `compactAt` to suggest and its consequences, unless Pi compacts before that size anyway. */
export function suggestScenario(
	{ model, threshold, keepRecentTokens, promptTokens, density }: Situation,
	route?: Pick<Snapshot, "native" | "lastCheckpointTokens">,
): Scenario | undefined {
	const least = leastCompactAt(keepRecentTokens);
	const compactAt = Math.max(least, Math.min(USUAL_COMPACT_AT, ...priceSteps(model).filter((step) => step >= least)));
	if (compactAt >= threshold) return undefined;
	const isMadeApart = route?.native.type === "adapter" && route.native.adapter.summary.kind !== "own";
	const outputs = [GUESSED_TOKENS.summary];
	if (isMadeApart) outputs.push(route.lastCheckpointTokens || GUESSED_TOKENS.checkpoint);
	return {
		compactAt,
		baseTokens: promptTokens + Math.max(...outputs),
		tailTokens: keepRecentTokens * density,
		outputs,
	};
}

/** Plays the recorded requests again, with the same growth and the same luck with the cache, on a smaller context. */
export function estimateSaving(requests: readonly Recorded[], scenario: Scenario): Estimate {
	const { compactAt, baseTokens, tailTokens, outputs } = scenario;
	const estimate: Estimate = { actual: NOTHING, estimated: NOTHING, compactions: 0, passedStep: undefined };
	let last = { real: 0, size: 0, hitRate: 0 };
	for (const { usage, model, compaction } of requests) {
		const real = inputTokens(usage);
		// A compaction above `compactAt` would not have been needed. One below it was wanted for another reason.
		const isAvoided = compaction !== undefined && last.real > compactAt;
		const growth = isAvoided ? 0 : real - last.real;
		const hitRate = isAvoided ? last.hitRate : share(usage.cacheRead, last.real);
		const grown = growth < 0 ? Math.min(last.size, real) : last.size + growth;
		// The newest messages stay, however large they are.
		const tail = Math.max(tailTokens, growth);
		const compacts = grown >= compactAt && grown - tail > baseTokens;
		const size = compacts ? baseTokens + tail : grown;

		if (model) {
			const bill = (tokens: number, cached: number, output: number): Amount =>
				amountOf(priced(model, resized(usage, tokens, cached, output), priceFactorOf(model, usage)));
			const cached = size === real && last.size === last.real ? usage.cacheRead : Math.min(size, hitRate * last.size);
			const covered = grown - tail;
			const calls = compacts ? outputs.map((output) => bill(covered, covered * hitRate, output)) : [];
			if (compaction && !isAvoided) calls.push(compaction);
			estimate.actual = [amountOf(usage), compaction ?? NOTHING].reduce(plus, estimate.actual);
			estimate.estimated = [bill(size, compacts ? 0 : cached, usage.output), ...calls].reduce(plus, estimate.estimated);
			estimate.passedStep ??= priceSteps(model).find((step) => step >= compactAt && real > step && size <= step);
		}
		if (compacts) estimate.compactions++;
		last = { real, size, hitRate };
	}
	return estimate;
}

/** Whether to say it unasked. On a subscription, list prices stand for what the plan's allowance is charged. */
export function isWorthTelling({ actual, estimated, passedStep }: Estimate): boolean {
	const saved = actual.dollars - estimated.dollars;
	return passedStep !== undefined || (saved > WORTH_TELLING.dollars && saved > actual.dollars * WORTH_TELLING.share);
}

/** A request of another size, whose uncached part is written to the cache as the recorded one's was. */
function resized(usage: Usage, tokens: number, cacheRead: number, output: number): Partial<Usage> {
	const fresh = tokens - cacheRead;
	const cacheWrite = fresh * share(usage.cacheWrite, usage.input + usage.cacheWrite);
	const cacheWrite1h = cacheWrite * share(usage.cacheWrite1h ?? 0, usage.cacheWrite);
	return { input: fresh - cacheWrite, cacheRead, cacheWrite, cacheWrite1h, output };
}

function priceSteps({ cost }: PiModel): number[] {
	return cost.tiers?.map((tier) => tier.inputTokensAbove) ?? [];
}

/** Our details hold the cost, whether it was billed with the entry or, before that, with the prepared result. */
export function usageOfCompaction({ details, usage }: CompactionEntry): Usage | undefined {
	const ours = readDetails(details);
	if (ours) return sumUsage([ours.nativeUsage, ours.portableUsage]);
	return Value.Check(StoredUsage, usage) ? usage : undefined;
}

export function amountOf(usage: Usage | undefined): Amount {
	return usage ? { dollars: usage.cost.total, tokens: inputTokens(usage) + (usage.output || 0) } : NOTHING;
}

function plus(first: Amount, second: Amount): Amount {
	return { dollars: first.dollars + second.dollars, tokens: first.tokens + second.tokens };
}

function share(part: number, whole: number): number {
	return whole > 0 ? Math.min(1, part / whole) : 0;
}
