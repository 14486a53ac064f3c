import { isDeepStrictEqual } from "node:util";
import type { Identity } from "../identity/identity.ts";
import { isSameModel } from "../identity/route.ts";
import { Job } from "./job/job.ts";
import { type Plan, planNative, type Wish } from "./plan/plan.ts";
import { isUnchangedSince, readSituation, type Situation, tailTokensFrom } from "./plan/situation.ts";
import { holdsWithdrawn } from "./plan/withdrawn.ts";
import type { Session } from "./session.ts";
import { probe } from "./transport/capture.ts";
import { connect } from "./transport/connection.ts";
import { maxLead } from "./turns/forecast.ts";

/** Starts compacting in the background, `growthToCome` tokens before Pi will ask for it. */
export async function prepare(session: Session, growthToCome: number): Promise<void> {
	const model = session.isClosed ? undefined : session.ctx.model;
	if (!model) return;
	const situation = readSituation(session, model);
	// The cut is put where Pi's will be when the threshold is reached, or as near to that as the conversation has come.
	const wish = { tailTokens: Math.max(0, situation.keepRecentTokens - growthToCome), growthToCome };
	if (session.prepared) {
		// A failed job stays in place, so that it is not paid for again after every turn.
		const stale = whyStale(session.prepared, situation);
		if (!stale) return;
		session.discardPrepared(stale);
	}

	// An extension that prunes as the conversation goes would spoil the result before it was used.
	if (session.turns.recent.some((turn) => holdsWithdrawn(session, turn))) return;
	const plan = await planNative(session, situation, wish);
	if (!("cut" in plan) || !plan.turn) return;
	// Where even a summary frees too little, Pi compacts after every turn and there is nothing to get ahead of.
	const tailTokens = Math.max(situation.keepRecentTokens, plan.cut.tailTokens + growthToCome);
	if (situation.promptTokens + tailTokens > situation.threshold - maxLead(situation.threshold)) return;
	const identity = await identify(session, plan);
	if (session.isClosed || session.isFreshBranch) return;

	const job = new Job(session, { ...plan, identity });
	session.prepared = job;
	session.showStatus();
	job.halves.catch(() => undefined).then(() => session.showStatus());
}

/** The prepared job, finished or not, if it is still what Pi is asking for. */
export async function takePrepared(session: Session, situation: Situation, wish: Wish): Promise<Job | undefined> {
	const job = session.prepared;
	const stale = job && (whyStale(job, situation) ?? (await whyUnfit(session, job, situation, wish)));
	if (stale) session.discardPrepared(stale);
	session.prepared = undefined;
	return stale ? undefined : job;
}

function whyStale({ plan, leafId }: Job, now: Situation): string | undefined {
	if (!isSameModel(plan.model, now.model)) return "the model changed";
	return isUnchangedSince(now.branch, leafId, plan.firstKeptEntryId) ? undefined : "the history changed";
}

async function whyUnfit(
	session: Session,
	{ plan, hasFailed }: Job,
	now: Situation,
	wish: Wish,
): Promise<string | undefined> {
	if (hasFailed) return "its summary failed";
	if (wish.instructions) return "the user gave instructions";
	if (!isDeepStrictEqual(plan.identity, await identify(session, plan))) return "the account or endpoint changed";
	if (plan.turn && holdsWithdrawn(session, plan.turn)) return "part of it has since been hidden";
	const tailTokens = tailTokensFrom(now, plan.firstKeptEntryId) ?? 0;
	const piTail = Math.max(wish.tailTokens, now.keepRecentTokens);
	const maxTail = Math.min(piTail + maxLead(now.threshold), now.threshold - now.promptTokens);
	return tailTokens > maxTail ? "the conversation outgrew it" : undefined;
}

/** `undefined` if the route cannot be reached. The job itself then says why. */
function identify(session: Session, { model, adapter }: Plan): Promise<Identity | undefined> {
	return connect(session, model)
		.then(async (connection) => adapter && (await probe(session, connection, adapter)).identity)
		.catch(() => undefined);
}
