import { contentText } from "@earendil-works/pi-ai";
import type { Adapter } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { findMismatch } from "../../identity/identity.ts";
import { modelName, type PiModel } from "../../identity/route.ts";
import type { StoredCheckpoint } from "../../storage/details.ts";
import { acceptsPayloadOf, findCompactionModel } from "../plan/compaction-model.ts";
import type { Plan } from "../plan/plan.ts";
import { noteRouteResult } from "../plan/route-health.ts";
import type { Declined } from "../registry.ts";
import { retireWithNotice } from "../replay/healing.ts";
import type { Session } from "../session.ts";
import { probe } from "../transport/capture.ts";
import { type Connection, connect } from "../transport/connection.ts";
import { Work } from "../transport/work.ts";
import { makeCheckpoint, type Native, priced } from "./native.ts";
import { makeSummary } from "./portable.ts";
import { buildSource, type Source } from "./source.ts";

export const UNUSED_USAGE = "compaction_unused";

export interface Halves {
	summary: string;
	native: { checkpoint: StoredCheckpoint } | Declined;
	elapsedMs: number;
}

/** One compaction under way: the checkpoint and the summary, made side by side under one deadline. */
export class Job {
	readonly plan: Plan;
	readonly work: Work;
	/** The leaf when it began. */
	readonly leafId: string | null;
	/** Rejects only if there is no summary. */
	readonly halves: Promise<Halves>;
	isRunning = true;
	hasFailed = false;

	constructor(session: Session, plan: Plan) {
		this.plan = plan;
		this.work = new Work(session);
		this.leafId = session.ctx.sessionManager.getLeafId();
		this.halves = makeHalves(this.work, plan).finally(() => {
			this.isRunning = false;
			this.work.stop();
		});
		this.halves.catch(() => {
			this.hasFailed = true;
		});
	}

	discard(why: string): void {
		this.work.close(UNUSED_USAGE, why);
	}
}

async function makeHalves(work: Work, plan: Plan): Promise<Halves> {
	const start = Date.now();
	const { session } = work;
	const { adapter, model } = plan;
	const open = async (target: PiModel): Promise<Connection> => work.track(await work.race(connect(session, target)));
	const own = await open(model);
	const otherModel = findCompactionModel(session, plan);
	const other = otherModel && (await open(otherModel));

	const source = adapter && work.race(buildSource(work, own, plan, adapter));
	const native = runNative(work, plan, own, other, source);
	const portable = async (): Promise<string> => {
		const ownText = adapter?.summary.kind === "own" ? await native : undefined;
		if (ownText && "summary" in ownText && ownText.summary) return ownText.summary;
		const usable = await source?.catch(() => undefined);
		return work.race(makeSummary(work, other ?? own, plan, other ? undefined : usable));
	};
	const [summary, made] = await Promise.all([portable(), native]);
	return { summary, native: made, elapsedMs: Date.now() - start };
}

/** Never rejects: without a checkpoint, the summary is still worth saving. */
async function runNative(
	work: Work,
	plan: Plan,
	own: Connection,
	other: Connection | undefined,
	source: Promise<Source> | undefined,
): Promise<Native | Declined> {
	const { session } = work;
	const { adapter, checkpoint, instructions, turn, model } = plan;
	if (!("retainedTokens" in checkpoint)) return checkpoint;
	if (!adapter || !source) return {};
	const budget = { retainedTokens: checkpoint.retainedTokens, prompts: promptsOnBranch(session) };
	try {
		const order = { adapter, source: await source, budget, maxTokens: checkpoint.maxTokens, instructions };
		const connection = other && (await canStandIn(session, adapter, other, own)) ? other : own;
		const listPrice = turn ? priced(model, turn.reply.usage).cost.total : 0;
		const priceFactor = turn && listPrice > 0 ? turn.reply.usage.cost.total / listPrice : 1;
		const native = await work.race(makeCheckpoint(work, connection, { ...order, priceFactor }));
		noteRouteResult(modelName(model), true);
		session.checkpointSizes.set(
			modelName(model),
			Math.min(native.checkpoint.tokens, work.billed("native")?.output ?? 0),
		);
		return native;
	} catch (error) {
		const kind = error instanceof Failure ? error.kind : "route";
		if (kind === "route" && !work.signal.aborted) noteRouteResult(modelName(model), false);
		// The notice about retiring already says that the summary is used.
		if (kind === "refused" && retireWithNotice(session, plan.compacted?.entry.id)) return {};
		return { reason: work.describe(error) };
	}
}

/** Another model may make the checkpoint only if it can take the request and the session's model can read the result. */
async function canStandIn(session: Session, adapter: Adapter, other: Connection, own: Connection): Promise<boolean> {
	if (!acceptsPayloadOf(other.model, own.model) || "reason" in adapter.claims(other.route)) return false;
	const [issuer, reader] = await Promise.all([probe(session, other, adapter), probe(session, own, adapter)]);
	return findMismatch(issuer.identity, reader.identity) === undefined;
}

function promptsOnBranch({ ctx }: Session): Set<string> {
	const prompts = new Set<string>();
	for (const entry of ctx.sessionManager.getBranch()) {
		if (entry.type === "message" && entry.message.role === "user")
			prompts.add(contentText(entry.message.content ?? ""));
	}
	return prompts;
}
