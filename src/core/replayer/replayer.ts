import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, isContextOverflow } from "@earendil-works/pi-ai";
import type { Payload } from "../../contract.ts";
import { modelName, type PiModel } from "../../identity/route.ts";
import { type Branch, readBranch } from "../../storage/branch.ts";
import { type Compacted, readCompacted } from "../../storage/compacted.ts";
import { typedPrompts } from "../../storage/history.ts";
import { appendRecord } from "../../storage/records.ts";
import { isObject, stringsOf } from "../../strings.ts";
import type { Host } from "../host/host.ts";
import type { PayloadHooks } from "../host/runner.ts";
import type { Lines } from "../lines.ts";
import type { Outgoing, SentRequest } from "../policy/snapshot.ts";
import { failedBefore, isFinalError, resumeTurn, whenSettled } from "./healing.ts";
import { withoutKeptTail, withTextAfterKeptTail } from "./kept-tail.ts";
import { rebuildForTurn } from "./placeholder.ts";
import { holdsAll, holdsCheckpoint, place, sealedParts } from "./placement.ts";
import { type Readable, type RouteKnowledge, resolveReader, type Unreadable, unreadable } from "./resolve.ts";

const REFUSED = "the provider refused it";

/** What this process has learned about the checkpoint of one compaction. */
interface Learned {
	compactionId: string;
	prompts?: ReadonlySet<string>;
	/** It is left out for the rest of this run, to see whether it causes an error. */
	isOnTrial?: boolean;
	/** The last request had no place for it. */
	foundNoPlace?: boolean;
	/** Why it is not tried again. */
	whyGivenUp?: string;
	/** The extension that wrote it is still loaded, and replays it. */
	isReplayedByWriter?: boolean;
}

/** Decides what each request carries for the compacted history, and what happens when that is refused. */
export class Replayer {
	/** The kept tail was dropped from the request that is being built, because an imported checkpoint covers it. */
	dropsKeptTail = false;
	readonly #knowledge: RouteKnowledge;
	readonly #host: Host;
	readonly #lines: Lines;
	#learned: Learned | undefined;

	constructor(knowledge: RouteKnowledge, lines: Lines) {
		this.#knowledge = knowledge;
		this.#host = knowledge.host;
		this.#lines = lines;
	}

	async resolve(compacted: Compacted, model: PiModel | undefined): Promise<Readable | Unreadable> {
		const { isOnTrial, whyGivenUp } = this.#about(compacted);
		if (isOnTrial && compacted.retired === undefined) return unreadable("the checkpoint may be causing an error");
		return whyGivenUp ? unreadable(whyGivenUp) : resolveReader(this.#knowledge, compacted, model);
	}

	foundNoPlace(compacted: Compacted): boolean {
		return this.#about(compacted).foundNoPlace ?? false;
	}

	/** The part of replaying that needs messages: the record beside a checkpoint, and other extensions' formats. */
	async adaptContext(messages: AgentMessage[], model: PiModel | undefined): Promise<AgentMessage[]> {
		const branch = readBranch(this.#host.ctx.sessionManager);
		const compacted = readCompacted(branch);
		// Without a system prompt, this is a transcript of ours on its way through the hooks.
		if (!messages.some(({ role }) => role === "system")) return messages;
		this.dropsKeptTail = false;
		if (!compacted) return messages;

		const { entry, importedFrom, details } = compacted;
		const learned = this.#about(compacted);
		const isSummary = (message: AgentMessage): boolean =>
			message.role === "compactionSummary" && message.summary === entry.summary;
		const isIntact = messages.filter(isSummary).length === 1;
		if (!importedFrom) {
			const record = isIntact && !learned.foundNoPlace ? details?.recordBeside : undefined;
			const replay = record ? await this.resolve(compacted, model) : undefined;
			return record && replay?.type === "checkpoint" && !replay.besideSummary
				? withTextAfterKeptTail(branch, messages, record)
				: messages;
		}
		if (!isIntact) {
			this.#host.reportRival(importedFrom);
			learned.whyGivenUp = "another extension replays the checkpoint";
			return messages;
		}

		const replay = await this.resolve(compacted, model);
		if (replay.type === "checkpoint") {
			if (replay.checkpoint.covers === "prefix" || replay.besideSummary) return messages;
			// The tail is dropped here, since a payload has no entry ids.
			const shortened = withoutKeptTail(branch, messages);
			this.dropsKeptTail = shortened !== undefined;
			if (shortened) return shortened;
			learned.whyGivenUp = "the checkpoint did not fit into a request";
		}
		const summary = compacted.summary ?? (await rebuildForTurn(this.#host, this.#lines, compacted));
		return messages.map((message) => (summary && isSummary(message) ? { ...message, summary } : message));
	}

	/** Puts the checkpoint into a payload, if the route reads it, and then lets every extension edit the result. */
	async finishRequest(payload: Payload, branch: Branch, model: PiModel): Promise<Outgoing> {
		const { payloadHooks } = this.#host.neighbours;
		const compacted = readCompacted(branch);
		const wireModel = payload.model;
		const lacksKeptTail = compacted !== undefined && this.dropsKeptTail;
		const replay = compacted && (await this.resolve(compacted, model));
		const replayed =
			compacted &&
			replay?.type === "checkpoint" &&
			(await this.#replay(payload, branch, compacted, replay, payloadHooks));
		if (compacted && replay)
			this.#announce(compacted, replayed ? replay : undefined, replay.type === "summary" ? replay : undefined, model);

		const edited = replayed || (await payloadHooks(payload));
		const final = isObject(edited) ? edited : payload;
		const carried = replayed && replay?.type === "checkpoint" ? replay : undefined;
		const lacksHistory = !carried && compacted && (lacksKeptTail || holdsPlaceholder(final, compacted));
		const redirection =
			final.model === wireModel ? undefined : "another extension sends this conversation to another model";
		return {
			payload: final,
			carried,
			flaw: lacksHistory ? "the request does not hold the whole history" : redirection,
		};
	}

	/** Brings the status line up to date without waiting for a request. */
	async announce({ warnsOfSuspension = false } = {}): Promise<void> {
		const { model, sessionManager } = this.#host.ctx;
		const compacted = readCompacted(readBranch(sessionManager));
		if (!compacted || !model) return this.#host.notices.setStatus("history", undefined);
		const replay = await this.resolve(compacted, model);
		if (replay.type === "checkpoint") this.#announce(compacted, replay, undefined, model);
		else this.#announce(compacted, undefined, warnsOfSuspension ? replay : undefined, model);
	}

	/** From here on this branch uses the summary. Returns false if that compaction has been superseded or retired. */
	retire(compactionId: string | undefined, reason: string): boolean {
		const compacted = readCompacted(readBranch(this.#host.ctx.sessionManager));
		if (!compacted?.checkpoint || compacted.entry.id !== compactionId || compacted.retired !== undefined) return false;
		appendRecord(this.#host.pi, "retired", { compactionId, reason });
		this.#host.notices.setStatus("history", "history: summary");
		return true;
	}

	retireRefused(compactionId: string | undefined, model: PiModel, reason = REFUSED): void {
		if (!this.retire(compactionId, reason)) return;
		const remedy = reason === REFUSED ? this.#knowledge.routes.noteRefusal(model) : undefined;
		this.#host.warn(
			`The checkpoint was retired, because ${reason}. ${remedy ?? "The text summary is used from here on."}`,
		);
	}

	/** A turn that succeeds without the checkpoint, after failing with it, proves it refused. */
	noteSuccess({ compactionId, model }: SentRequest): void {
		if (this.#learned?.isOnTrial) this.retireRefused(compactionId, model);
	}

	/** After a failed request: if its checkpoint is to blame, the turn is finished on the summary. */
	heal({ carried, compactionId, model }: SentRequest, reply: AssistantMessage): void {
		const learned = this.#learned;
		if (!carried || !learned) return;
		const isOverflow = isContextOverflow(reply);
		if (isOverflow || carried.adapter.isRefusal(reply.errorMessage ?? "")) {
			const retire = (): void =>
				this.retireRefused(compactionId, model, isOverflow ? "it no longer fits the window" : REFUSED);
			// Where Pi has a remedy of its own, the checkpoint goes only if that fails.
			if (isFinalError(reply)) retire();
			resumeTurn(this.#host, reply, retire);
		} else if (isFinalError(reply) && failedBefore(this.#host)) {
			// No adapter knows every wording.
			resumeTurn(this.#host, reply, () => Object.assign(learned, { isOnTrial: true }));
			whenSettled(this.#host.pi, () => Object.assign(learned, { isOnTrial: false }));
		}
	}

	/** The final payload with the checkpoint in it, or `undefined` if the summary has to do. */
	async #replay(
		payload: Payload,
		branch: Branch,
		compacted: Compacted,
		replay: Readable,
		hooks: PayloadHooks,
	): Promise<unknown> {
		const { neighbours, ctx } = this.#host;
		const learned = this.#about(compacted);
		if (compacted.importedFrom && neighbours.editPayloads) {
			learned.isReplayedByWriter ??= holdsCheckpoint(await hooks(structuredClone(payload)), replay);
			if (learned.isReplayedByWriter) return this.#host.reportRival(compacted.importedFrom);
		}

		learned.prompts ??= typedPrompts(ctx.sessionManager.getBranch());
		const placed =
			payload.model === replay.wireModel ? place(payload, branch, compacted, replay, learned.prompts) : undefined;
		learned.foundNoPlace = !placed;
		if (!placed) {
			if (compacted.importedFrom) learned.whyGivenUp = "the checkpoint did not fit into a request";
			return this.#host.warn("The checkpoint could not be placed in the request, so the summary is sent.");
		}
		if (!neighbours.editPayloads) return hooks(placed);

		const sealed = sealedParts(placed, payload, learned.prompts);
		const final = await hooks(placed);
		const isRedirected = !isObject(final) || final.model !== replay.wireModel;
		if (!isRedirected && holdsAll(final, sealed)) return final;
		learned.whyGivenUp = `another extension ${isRedirected ? "sends the request to another model" : "edits the checkpoint"}`;
		return this.#host.warn(`The summary is sent in place of the checkpoint, because ${learned.whyGivenUp}.`);
	}

	#announce({ checkpoint, entry }: Compacted, carried: unknown, warning: Unreadable | undefined, model: PiModel): void {
		// A compaction that Pi made alone is none of our business.
		const summary = checkpoint || entry.fromHook ? "history: summary" : undefined;
		this.#host.notices.setStatus("history", carried ? "history: checkpoint" : summary);
		if (!warning?.isSuspended) return;
		this.#host.warn(
			`${modelName(model)} gets the text summary, because ${warning.why}. ` +
				"Switching back before the next compaction restores it.",
		);
	}

	#about({ entry }: Compacted): Learned {
		if (this.#learned?.compactionId !== entry.id) this.#learned = { compactionId: entry.id };
		return this.#learned;
	}
}

function holdsPlaceholder(payload: Payload, { summary, entry }: Compacted): boolean {
	return summary !== entry.summary && stringsOf(payload).some((text) => text.includes(entry.summary));
}
