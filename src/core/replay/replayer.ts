import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, isContextOverflow } from "@earendil-works/pi-ai";
import type { Payload } from "../../contract.ts";
import { modelName, type PiModel } from "../../identity/route.ts";
import { type Compacted, hasPlaceholder, readCompacted } from "../../storage/compacted.ts";
import { stringsOf } from "../../strings.ts";
import type { Host } from "../pi/host.ts";
import type { Outgoing, ReplayedCheckpoint, SentRequest } from "../policy/snapshot.ts";
import { failedBefore, isFinalError, resumeTurn, whenSettled } from "./healing.ts";
import { takeTailNotice, withoutKeptTail } from "./kept-tail.ts";
import { rebuildForTurn } from "./placeholder.ts";
import { holdsAll, holdsCheckpoint, place, sealedParts } from "./placement.ts";
import { withRecord } from "./record-place.ts";
import { type Resolution, type RouteKnowledge, resolveReplay, unreadable } from "./resolve.ts";
import { Reviser } from "./reviser.ts";
import type { Screen } from "./screen.ts";
import { withoutSystemBetweenReplies } from "./system-messages.ts";

const REFUSED = "the provider refused it";
const OUTGROWN = "it no longer fits the window";
const SUMMARY_IS_USED = "The text summary is used from here on.";
const REDIRECTED = "another extension sends this conversation to another model";
const DID_NOT_FIT = "the checkpoint did not fit into a request";

/** What this process has learned about the checkpoint of one compaction. */
interface Learned {
	compactionId: string;
	/** It is left out for the rest of this run, to see whether it causes an error. */
	isOnTrial?: boolean;
	/** The last request had no place for it. */
	foundNoPlace?: boolean;
	/** Why it is not tried again. */
	whyGivenUp?: string;
	/** The extension that wrote it is still loaded, and replays it. */
	isReplayedByOtherExtension?: boolean;
	/** What the user was last told, which is not repeated for each model that it applies to. */
	whySuspended?: string;
}

/** Decides what each request carries for the compacted history, and what happens when that is refused. */
export class Replayer {
	readonly #reviser: Reviser;
	readonly #knowledge: RouteKnowledge;
	readonly #host: Host;
	#learned: Learned | undefined;

	constructor(knowledge: RouteKnowledge & { screen: Screen }) {
		this.#knowledge = knowledge;
		this.#host = knowledge.host;
		this.#reviser = new Reviser(knowledge.host, knowledge.screen);
	}

	async resolve(compacted: Compacted, model: PiModel | undefined, { asLastSeen = false } = {}): Promise<Resolution> {
		const { isOnTrial, whyGivenUp } = this.#about(compacted);
		if (isOnTrial && compacted.retired === undefined) return unreadable("the checkpoint may be causing an error");
		return whyGivenUp ? unreadable(whyGivenUp) : resolveReplay(this.#knowledge, compacted, model, asLastSeen);
	}

	foundNoPlace(compacted: Compacted): boolean {
		return this.#about(compacted).foundNoPlace ?? false;
	}

	/** The newest summary for whoever else compacts: a real one, whose record quotes nothing that has since been hidden. */
	async previousSummary(): Promise<string | undefined> {
		const compacted = readCompacted(this.#host.branch);
		return compacted?.details ? (await this.#reviser.revise(compacted)).summary : compacted?.summary;
	}

	/**
	 * The part of replaying that works on messages: revising and placing the record, and adapting imported compactions.
	 */
	async adaptContext(context: AgentMessage[], model: PiModel | undefined): Promise<AgentMessage[]> {
		// Without a system message this is not a turn, but a transcript or a probe that we are passing through the hooks.
		if (!context.some(({ role }) => role === "system")) return context;
		const { branch } = this.#host;
		const compacted = readCompacted(branch);
		if (!compacted) return context;
		const messages = withoutSystemBetweenReplies(context);
		if (compacted.importedFrom) return this.#adaptImported(messages, compacted, model);
		if (!messages.some(({ role }) => role === "compactionSummary")) return messages;

		const revised = await this.#reviser.revise(compacted);
		const adapted = this.#reviser
			.withoutStaleThinking(messages, compacted, revised)
			.map((message) =>
				message.role === "compactionSummary"
					? { ...message, summary: revised.reviseSummary(message.summary) }
					: message,
			);
		const { recordBeside, summary } = revised;
		if (!recordBeside || this.foundNoPlace(compacted) || findSummary(adapted, summary) < 0) return adapted;
		const replay = await this.resolve(compacted, model, { asLastSeen: true });
		if (replay.type !== "checkpoint" || replay.besideSummary) return adapted;
		return withRecord(branch, adapted, recordBeside, compacted.details?.recordPlace);
	}

	/** Puts the checkpoint into a payload, if the route reads it, and then lets every extension edit the result. */
	async finishRequest(built: Payload, model: PiModel): Promise<Outgoing> {
		const compacted = readCompacted(this.#host.branch);
		const request = compacted?.importedFrom ? takeTailNotice(built) : { payload: built, lacksKeptTail: false };
		const { payload, lacksKeptTail } = request;
		const wireModel = payload.model;
		if (compacted) {
			const replay = await this.resolve(compacted, model);
			const withCheckpoint = replay.type === "checkpoint" ? await this.#replay(request, compacted, replay) : undefined;
			this.#showHistoryForm(compacted, withCheckpoint !== undefined);
			if (withCheckpoint) return withCheckpoint;
			this.#warnOfSuspension(compacted, replay, model);
		}

		const final = await this.#host.neighbours.editPayload(payload);
		const plain = { payload: final, replayed: undefined, lacksKeptTail };
		if (final.model !== wireModel) return { ...plain, flaw: REDIRECTED };
		const lacksHistory = compacted && (lacksKeptTail || holdsPlaceholder(final, compacted));
		return { ...plain, flaw: lacksHistory ? "the request does not hold the whole history" : undefined };
	}

	/** Brings the status line up to date without waiting for a request. */
	async announce({ warnsOfSuspension = false } = {}): Promise<void> {
		const { model } = this.#host.ctx;
		const compacted = readCompacted(this.#host.branch);
		if (!compacted || !model) return this.#host.notices.setStatus("history", undefined);
		const replay = await this.resolve(compacted, model);
		this.#showHistoryForm(compacted, replay.type === "checkpoint");
		if (warnsOfSuspension) this.#warnOfSuspension(compacted, replay, model);
	}

	/** From here on this branch uses the summary. Returns false if that compaction has been superseded or retired. */
	retire(compactionId: string | undefined, reason: string): boolean {
		const compacted = readCompacted(this.#host.branch);
		if (!compacted?.checkpoint || compacted.entry.id !== compactionId || compacted.retired !== undefined) return false;
		this.#host.journal.append("retired", { compactionId, reason });
		this.#host.notices.setStatus("history", "history: summary");
		return true;
	}

	retireRefused(compactionId: string | undefined, model: PiModel, reason = REFUSED): void {
		if (!this.retire(compactionId, reason)) return;
		const remedy = reason === REFUSED && this.#knowledge.routes.noteRefusal(model);
		this.#host.warn(`The checkpoint was retired, because ${reason}. ${remedy || SUMMARY_IS_USED}`);
	}

	/** If a turn succeeds without the checkpoint after failing with it, the checkpoint was the cause. */
	noteSuccess({ branch, model }: SentRequest): void {
		if (this.#learned?.isOnTrial) this.retireRefused(branch.compaction?.id, model);
	}

	/** After a failed request: if its checkpoint is to blame, the turn is finished on the summary. */
	heal({ replayed, model }: SentRequest, reply: AssistantMessage): void {
		const learned = this.#learned;
		if (!replayed || !learned) return;
		const isOverflow = isContextOverflow(reply);
		if (isOverflow || replayed.adapter.isRefusal(reply.errorMessage ?? "")) {
			const retire = (): void => this.retireRefused(replayed.entry.id, model, isOverflow ? OUTGROWN : REFUSED);
			// If Pi will retry or compact by itself, the checkpoint is retired only if that fails too.
			if (isFinalError(reply)) retire();
			resumeTurn(this.#host, reply, retire);
		} else if (isFinalError(reply) && failedBefore(this.#host.branch)) {
			// No adapter knows every wording of a refusal, so after a second failure the turn is tried without the
			// checkpoint.
			resumeTurn(this.#host, reply, () => Object.assign(learned, { isOnTrial: true }));
			whenSettled(this.#host, () => Object.assign(learned, { isOnTrial: false }));
		}
	}

	async #adaptImported(messages: AgentMessage[], compacted: Compacted, model?: PiModel): Promise<AgentMessage[]> {
		const learned = this.#about(compacted);
		const position = findSummary(messages, compacted.entry.summary);
		if (position < 0) {
			this.#host.reportRival(compacted.importedFrom);
			learned.whyGivenUp = "another extension replays the checkpoint";
			return messages;
		}

		const replay = await this.resolve(compacted, model);
		if (replay.type === "checkpoint") {
			if (replay.checkpoint.covers === "prefix" || replay.besideSummary) return messages;
			// The tail is dropped here, since a payload has no entry ids.
			const shortened = withoutKeptTail(this.#host.branch, messages);
			if (shortened) return shortened;
			learned.whyGivenUp = DID_NOT_FIT;
		}
		const summary = compacted.summary ?? (await rebuildForTurn(this.#host, this.#knowledge.connector, compacted));
		return messages.map((message, index) => (summary && index === position ? { ...message, summary } : message));
	}

	/** The final request with the checkpoint in it, or `undefined` if the summary has to do. */
	async #replay(
		{ payload, lacksKeptTail }: Pick<Outgoing, "payload" | "lacksKeptTail">,
		compacted: Compacted,
		replay: ReplayedCheckpoint,
	): Promise<Outgoing | undefined> {
		const { neighbours, branch } = this.#host;
		const learned = this.#about(compacted);
		if (compacted.importedFrom && neighbours.editsPayloads) {
			learned.isReplayedByOtherExtension ??= holdsCheckpoint(
				await neighbours.editPayload(structuredClone(payload)),
				replay,
			);
			if (learned.isReplayedByOtherExtension) return void this.#host.reportRival(compacted.importedFrom);
		}

		const revised = await this.#reviser.revise(compacted);
		const placed = payload.model === replay.wireModel && place(payload, branch, replay, revised);
		learned.foundNoPlace = !placed;
		if (!placed) {
			if (compacted.importedFrom) learned.whyGivenUp = DID_NOT_FIT;
			return void this.#host.warn("The checkpoint could not be placed in the request, so the summary is sent.");
		}

		const sealed = neighbours.editsPayloads ? sealedParts(placed, payload, new Set(revised.keptPrompts.values())) : [];
		const final = await neighbours.editPayload(placed);
		const damage = holdsAll(final, sealed) ? undefined : "another extension edits the checkpoint";
		const flaw = final.model === replay.wireModel ? damage : REDIRECTED;
		if (flaw) {
			learned.whyGivenUp = flaw;
			this.#host.warn(`The summary is sent in place of the checkpoint, because ${flaw}.`);
		}
		// If the tail was dropped, the request without the checkpoint would silently lose messages. So the flawed one is
		// sent: the provider refuses it, and the turn heals.
		return flaw && !lacksKeptTail ? undefined : { payload: final, replayed: replay, lacksKeptTail, flaw };
	}

	#showHistoryForm({ checkpoint, entry }: Compacted, hasCheckpoint: boolean): void {
		// The status line says nothing about a compaction that Pi made alone.
		const summary = checkpoint || entry.fromHook ? "history: summary" : undefined;
		this.#host.notices.setStatus("history", hasCheckpoint ? "history: checkpoint" : summary);
	}

	#warnOfSuspension(compacted: Compacted, replay: Resolution, model: PiModel): void {
		if (replay.type === "checkpoint" || !replay.isSuspended) return;
		const learned = this.#about(compacted);
		if (learned.whySuspended === replay.why) return;
		learned.whySuspended = replay.why;
		const remedy = "Switching back before the next compaction restores it.";
		this.#host.warn(`${modelName(model)} gets the text summary, because ${replay.why}. ${remedy}`);
	}

	#about({ entry }: Compacted): Learned {
		if (this.#learned?.compactionId !== entry.id) this.#learned = { compactionId: entry.id };
		return this.#learned;
	}
}

function holdsPlaceholder(payload: Payload, compacted: Compacted): boolean {
	return hasPlaceholder(compacted) && stringsOf(payload).some((text) => text.includes(compacted.entry.summary));
}

/** Where Pi's summary message is, or -1 if another extension has edited, removed or doubled it. */
function findSummary(messages: AgentMessage[], summary: string): number {
	const isSummary = (message: AgentMessage): boolean =>
		message.role === "compactionSummary" && message.summary === summary;
	return messages.filter(isSummary).length === 1 ? messages.findIndex(isSummary) : -1;
}
