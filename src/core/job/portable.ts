import { getPromptCacheTtlMs } from "@earendil-works/pi-ai";
import { Failure } from "../../failure.ts";
import { summaryInstruction } from "../../protocols/summary-prompt.ts";
import type { Plan } from "../plan/plan.ts";
import { rebuildSummary } from "../replay/imported.ts";
import { summariseTranscript } from "../summary/transcript.ts";
import type { Connection } from "../transport/connection.ts";
import { askModel } from "../transport/model-call.ts";
import type { Work } from "../transport/work.ts";
import { withoutFileLists } from "./file-lists.ts";
import type { Source } from "./source.ts";

const DEFAULT_CACHE_LIFETIME_MS = 5 * 60_000;

/** The text summary: from the source request where that is cheap or the only way, and otherwise from a transcript. */
export async function makeSummary(work: Work, connection: Connection, plan: Plan, source?: Source): Promise<string> {
	const { compacted, instructions } = plan;
	const isBehindCheckpoint = source?.replayedBy && compacted?.summary === undefined;
	if (source && (isBehindCheckpoint || isCached(work, connection, plan, source))) {
		const summary = await summariseRequest(work, connection, plan, source).catch(() => undefined);
		if (summary) return summary;
		work.signal.throwIfAborted();
	}

	const previous =
		compacted && (compacted.summary ?? (await rebuildSummary(work.session, work, connection.model, compacted)));
	const messages = plan.steps.slice(0, plan.cut.index).map((step) => step.message);
	return summariseTranscript(work, connection, { messages, previousSummary: withoutFileLists(previous), instructions });
}

function isCached({ session }: Work, { model, route }: Connection, { adapter, turn }: Plan, source: Source): boolean {
	if (adapter?.summary.kind !== "append" || !turn || turn.replayedBy !== source.replayedBy) return false;
	const routeCaches = session.turns.recent.some(({ reply }) => reply.usage.cacheRead + reply.usage.cacheWrite > 0);
	const lifetimeMs =
		getPromptCacheTtlMs(model, {}) ?? adapter.summary.cacheLifetimeMs?.(route) ?? DEFAULT_CACHE_LIFETIME_MS;
	return routeCaches && Date.now() - session.turns.lastRequestAt < lifetimeMs;
}

/** The same request with one instruction more, so the model reads everything in full, from the cache. */
async function summariseRequest(
	work: Work,
	connection: Connection,
	plan: Plan,
	source: Source,
): Promise<string | undefined> {
	const support = plan.adapter?.summary;
	if (support?.kind !== "append") return undefined;
	const previousSummary = source.replayedBy && withoutFileLists(plan.compacted?.summary);
	const payload = support.append(
		source.payload,
		summaryInstruction({ previousSummary, instructions: plan.instructions }),
	);
	const text = await askModel(work, connection, { messages: source.messages }, { onPayload: () => payload });
	// Under the agent's own prompt, a model may refuse or go on with the task. Neither has the headings.
	if (!/^#{1,3} \S/m.test(text)) throw new Failure("route", "the answer is not a summary");
	return text;
}
