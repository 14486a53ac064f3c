import { withoutRecord } from "../../src/core/compaction/record.ts";
import { askedTokens, outputRoomAfter } from "../../src/core/compaction/summary-room.ts";
import { lastRequestTime } from "../../src/core/policy/cache.ts";
import type { CheckpointPlan, Plan } from "../../src/core/policy/plan.ts";
import type { Job, Snapshot } from "../../src/core/policy/snapshot.ts";
import { createIdentity } from "../../src/identity/identity.ts";
import { modelName } from "../../src/identity/route.ts";
import { summaryInstruction } from "../../src/protocols/summary-prompt.ts";
import { promptTexts, stepsBefore } from "../../src/storage/history.ts";
import type { Coverage, Result } from "../../src/storage/result.ts";
import { estimateText } from "../../src/tokens.ts";
import { priced } from "../../src/usage.ts";
import { SIZES } from "../assumptions.ts";
import { textOf } from "../texts.ts";
import type { SimulatedSession } from "./session.ts";

/** Bills the requests of a plan at once, and returns the job with the result that it is going to have. */
export function simulateJob(
	session: SimulatedSession,
	snapshot: Snapshot,
	plan: Plan,
	isIdle: boolean,
): { job: Job; result: Result } {
	const { provider, model, now, times } = session;
	const { isAwaited, appender, requestTokens, turn, firstKeptEntryId } = plan;
	const leafId = session.manager.getLeafId();
	if (!firstKeptEntryId || !leafId) throw new Error("the simulation cannot play a compaction that keeps no message");
	const wanted = plan.native.type === "wanted" ? plan.native : undefined;
	const writesSummary = wanted?.adapter.summary.kind === "own";
	const tokens = askedTokens(model, plan.summaryTokens);
	const prefix = (turn && session.requests.get(turn.reply)) ?? { tokens: requestTokens, blocks: Infinity };

	const nativeUsage = wanted && provider.send("native", now, prefix, writesSummary ? tokens : SIZES.checkpoint);
	if (!writesSummary) {
		const isAppended = appender && outputRoomAfter(plan) >= tokens;
		const earlier = snapshot.compacted?.summary;
		const previousSummary = earlier && (snapshot.replayed || !isAppended) ? withoutRecord(earlier) : undefined;
		const instruction = estimateText(summaryInstruction({ tokens, isAwaited, previousSummary }));
		if (isAppended) provider.send("summary", now, prefix, tokens, instruction);
		else session.summariseTranscript(snapshot.steps.slice(0, plan.index), instruction, tokens);
	}

	const coverage: Coverage = {
		model: modelName(model),
		leafId,
		firstKeptEntryId,
		tokens: requestTokens - snapshot.promptTokens,
		onCheckpoint: snapshot.replayed !== undefined,
		blockedImages: false,
		promptWasEdited: false,
		idleAt: isIdle ? (appender ? now : lastRequestTime(snapshot)) : undefined,
	};
	const result: Result = {
		coverage,
		summary: textOf("Summary", tokens),
		native: plan.native.type === "wanted" ? checkpointFor(session, snapshot, plan, plan.native) : plan.native,
		nativeUsage: nativeUsage && priced(model, nativeUsage),
		elapsedMs: Math.max(times.text(tokens), wanted && !writesSummary ? times.checkpoint() : 0),
	};
	return { job: { coverage, payload: turn?.payload, isAwaited, hasCheckpoint: wanted !== undefined }, result };
}

/** A Responses checkpoint is saved with as many of the newest prompts as may be kept. */
function checkpointFor(
	{ manager, model }: SimulatedSession,
	{ route }: Snapshot,
	{ firstKeptEntryId, summaryTokens }: Plan,
	{ adapter, retainedTokens }: CheckpointPlan,
): Result["native"] {
	const writesSummary = adapter.summary.kind === "own";
	const prompts = stepsBefore(manager.getBranch(), firstKeptEntryId).flatMap(({ message }) => promptTexts(message));
	let retained = 0;
	const state = (writesSummary ? [] : prompts.reverse()).filter((text) => {
		const fits = retained + estimateText(text) <= retainedTokens;
		if (fits) retained += estimateText(text);
		return fits;
	});
	const tokens = writesSummary ? summaryTokens : SIZES.checkpoint + retained;
	const checkpoint = { protocol: adapter.id, identity: createIdentity(route, {}), model: model.id, tokens, state };
	return { type: "checkpoint", checkpoint };
}
