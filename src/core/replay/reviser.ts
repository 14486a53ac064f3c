import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { digest } from "../../identity/identity.ts";
import { modelName } from "../../identity/route.ts";
import { stepsOf } from "../../storage/branch.ts";
import type { Compacted } from "../../storage/compacted.ts";
import { readDetails } from "../../storage/details.ts";
import { lastEditOfCompacted, readWithheldIds } from "../../storage/history.ts";
import { isNote, type Notes } from "../../storage/notes.ts";
import { reviseRecord } from "../compaction/record.ts";
import { RECALL_TOOL } from "../compaction/record-markup.ts";
import type { Host } from "../pi/host.ts";
import { answeringModel } from "./answering-model.ts";
import { checkQuotations } from "./quotations.ts";
import type { Screen } from "./screen.ts";
import { withoutThinkingOf } from "./thinking.ts";

/** The newest compaction's readable text, as it may be sent now. */
export interface Revised {
	summary: string;
	recordBeside: string | undefined;
	/** Maps each prompt in the checkpoint to its current text. One that is not listed must not be sent. */
	keptPrompts: ReadonlyMap<string, string>;
	/** Makes the same changes in a summary that another extension has edited, and undoes none of its edits. */
	reviseSummary(summary: string): string;
}

const RevisedNote = Type.Object({ compactionId: Type.String(), provider: Type.String(), digest: Type.String() });

/** Keeps what a compaction quotes in step with what has been withdrawn or redacted since. */
export class Reviser {
	readonly #host: Host;
	readonly #screen: Screen;
	/** A cache: screening every quoted prompt is too slow to repeat for each request. */
	#latest: { key: string; revised: Promise<Revised> } | undefined;

	constructor(host: Host, screen: Screen) {
		this.#host = host;
		this.#screen = screen;
	}

	revise(compacted: Compacted): Promise<Revised> {
		const { pi, ctx, branch, neighbours } = this.#host;
		const model = answeringModel(ctx);
		const offersRecall = pi.getActiveTools().includes(RECALL_TOOL);
		const key = [
			compacted.entry.id,
			lastEditOfCompacted(branch),
			model && modelName(model),
			offersRecall,
			neighbours.commandsRun,
		].join();
		if (this.#latest?.key !== key)
			this.#latest = { key, revised: this.#revise(compacted, model?.provider, offersRecall) };
		return this.#latest.revised;
	}

	/** Removes the thinking that was bound to a record which has since changed or gone. */
	withoutStaleThinking(messages: AgentMessage[], { entry, details }: Compacted, revised: Revised): AgentMessage[] {
		const { ctx, branch, journal } = this.#host;
		const provider = answeringModel(ctx)?.provider ?? "";
		const noteIn = (item: SessionEntry): Notes["revised"] | undefined => readRevisedNote(item, provider);
		const isChange = (item: SessionEntry): boolean =>
			noteIn(item) !== undefined || (item.type === "compaction" && readDetails(item.details)?.removesRecord === true);

		const isAsSaved = revised.summary === entry.summary && revised.recordBeside === details?.recordBeside;
		const form = isAsSaved ? "" : digest(`${revised.summary}${revised.recordBeside}`);
		const noted = branch.entries.map(noteIn).findLast((note) => note?.compactionId === entry.id);
		const hasChanged = form !== (noted?.digest ?? "");
		if (hasChanged) journal.append("revised", { compactionId: entry.id, provider, digest: form });

		const before = branch.entries.slice(0, hasChanged ? undefined : branch.entries.findLastIndex(isChange) + 1);
		const stale = before.flatMap((item) =>
			item.type === "message" && item.message.role === "assistant" ? [item.message] : [],
		);
		return withoutThinkingOf(stale, messages);
	}

	async #revise(compacted: Compacted, provider: string | undefined, offersRecall: boolean): Promise<Revised> {
		const { ctx, branch, neighbours } = this.#host;
		const withheld = readWithheldIds(ctx.sessionManager.getEntries(), provider);
		const path = ctx.sessionManager.getBranch();
		const { inSummary, beside, kept } = await checkQuotations(compacted, path, withheld, this.#screen);
		// A pruner may remember the last messages that it saw, so after the probes it is shown the real conversation. The
		// probes cannot come before the turn's request instead, since they would use up what a hook adds only once.
		const conversation = stepsOf(branch).flatMap(({ message }) => (message.role === "system" ? [] : [message]));
		if (neighbours.editsContext) await neighbours.editContext(conversation);
		const reviseSummary = (summary: string): string => reviseRecord(summary, inSummary, offersRecall);
		const recordBeside = compacted.details?.recordBeside;
		return {
			summary: reviseSummary(compacted.entry.summary),
			recordBeside: recordBeside && reviseRecord(recordBeside, beside, offersRecall).trim(),
			keptPrompts: kept,
			reviseSummary,
		};
	}
}

function readRevisedNote(entry: SessionEntry, provider: string): Notes["revised"] | undefined {
	if (entry.type !== "custom" || !isNote(entry, "revised") || !Value.Check(RevisedNote, entry.data)) return undefined;
	return entry.data.provider === provider ? entry.data : undefined;
}
