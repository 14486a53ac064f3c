import { contentText } from "@earendil-works/pi-ai";
import { convertToLlm, sessionEntryToContextMessages } from "@earendil-works/pi-coding-agent";
import type { Adapter, Payload } from "../../contract.ts";
import { describe } from "../../failure.ts";
import { findMismatch } from "../../identity/identity.ts";
import { modelName, type PiModel, routeOf } from "../../identity/route.ts";
import { type Branch, isFinishedReply } from "../../storage/branch.ts";
import type { Checkpoint } from "../../storage/checkpoint.ts";
import { type Compacted, readCompacted } from "../../storage/compacted.ts";
import { stringsOf } from "../../strings.ts";
import type { Session } from "../session.ts";
import { probe } from "../transport/capture.ts";
import { connect } from "../transport/connection.ts";

/** A checkpoint that the route can read. */
export interface Readable {
	adapter: Adapter;
	checkpoint: Checkpoint;
	/** The model's name as this route's payloads spell it. */
	wireModel: unknown;
}

/** Why the summary is sent. A suspended checkpoint returns with its route. */
export interface Unreadable {
	why: string;
	suspended?: boolean;
}

export async function resolveReplay(
	session: Session,
	{ entry, checkpoint, retired, importedFrom }: Compacted,
	model: PiModel | undefined,
): Promise<Readable | Unreadable> {
	if (!checkpoint) return { why: "the last compaction holds no usable checkpoint" };
	if (retired !== undefined) return { why: `the checkpoint was retired (${retired})` };
	if (session.withheld === entry.id) return { why: "the checkpoint may be causing an error" };
	if (!importedFrom && session.settings.protocol === "none") return { why: 'the protocol is set to "none"' };
	if (importedFrom && session.unplaceable.has(entry.id)) return { why: "the checkpoint did not fit into a request" };

	const belongsElsewhere = (field: string): Unreadable => ({
		why: `the checkpoint belongs to another ${field}`,
		suspended: true,
	});
	if (!model) return { why: "the model changed during the turn" };
	if (model.provider !== checkpoint.identity.provider) return belongsElsewhere("provider");
	if (model.api !== checkpoint.identity.api) return belongsElsewhere("API");
	if ((checkpoint.onlyModelId ?? model.id) !== model.id) return belongsElsewhere("model");

	const choice = await session.registry.choose(routeOf(session.ctx.modelRegistry, model), checkpoint.protocol);
	if (!("adapter" in choice)) {
		return { why: choice.reason ?? `${checkpoint.protocol} does not work on ${model.api}`, suspended: true };
	}
	let secrets: Iterable<string> = [];
	try {
		// Other formats never recorded extensions' headers, and their tail is dropped before those headers are known.
		const connection = await connect(session, model, { withTurnHeaders: !importedFrom });
		secrets = connection.secrets;
		const { identity, wireModel } = await probe(session, connection, choice.adapter);
		const mismatch = findMismatch(checkpoint.identity, identity);
		return mismatch ? belongsElsewhere(mismatch) : { adapter: choice.adapter, checkpoint, wireModel };
	} catch (error) {
		return { why: `the route could not be identified (${describe(error, secrets)})` };
	}
}

/** The payload with the checkpoint where Pi put the summary, or `undefined` if the adapter cannot place it. */
export function place(
	{ entries }: Branch,
	{ entry }: Compacted,
	{ adapter, checkpoint }: Readable,
	payload: Payload,
): Payload | undefined {
	const summaryText = contentText(convertToLlm(sessionEntryToContextMessages(entry)).at(-1)?.content ?? "");
	const kept = checkpoint.covers === "whole" ? [] : entries.slice(0, entries.indexOf(entry));
	const keptReplies = kept.filter((item) => item.type === "message" && isFinishedReply(item.message)).length;
	try {
		return adapter.projectReplay({ payload, summaryText, state: checkpoint.state, keptReplies });
	} catch {
		return undefined;
	}
}

/** Puts the checkpoint into an outgoing request, if there is one and the route is proven to read it. */
export async function replayInto(
	session: Session,
	branch: Branch,
	model: PiModel,
	payload: Payload,
): Promise<{ adapter: Adapter; payload: Payload } | undefined> {
	const compacted = readCompacted(branch);
	if (!compacted) return undefined;
	const replay = await resolveReplay(session, compacted, model);
	const isReadable = "adapter" in replay && payload.model === replay.wireModel;
	const placed = isReadable ? place(branch, compacted, replay, payload) : undefined;
	setCarrying(session, compacted, placed !== undefined);
	if (isReadable && placed) return { adapter: replay.adapter, payload: placed };

	if (!("adapter" in replay)) {
		if (replay.suspended) warnSuspended(session, model, replay);
	} else if (isAlreadyThere(replay.checkpoint, payload)) {
		session.reportRival(compacted.importedFrom ?? "another extension");
	} else {
		session.unplaceable.add(compacted.entry.id);
		session.warn("The checkpoint could not be placed in the request, so the summary is sent.");
	}
	return undefined;
}

function isAlreadyThere({ state }: Checkpoint, payload: Payload): boolean {
	const longest = stringsOf(state).reduce((best, text) => (text.length > best.length ? text : best), "");
	return stringsOf(payload).includes(longest);
}

/** Brings the status line up to date without waiting for a request. */
export async function announceRoute(session: Session, branch: Branch, modelChanged: boolean): Promise<void> {
	const compacted = readCompacted(branch);
	const { model } = session.ctx;
	if (!compacted || !model) return;
	const replay = await resolveReplay(session, compacted, model);
	setCarrying(session, compacted, "adapter" in replay);
	if (modelChanged && "why" in replay && replay.suspended) warnSuspended(session, model, replay);
}

function setCarrying(session: Session, { checkpoint, entry }: Compacted, hasCheckpoint: boolean): void {
	// A compaction that Pi made alone is none of our business.
	const carrying = hasCheckpoint ? "checkpoint" : checkpoint || entry.fromHook ? "summary" : undefined;
	if (carrying === session.carrying) return;
	session.carrying = carrying;
	session.showStatus();
}

function warnSuspended(session: Session, model: PiModel, { why }: Unreadable): void {
	session.warn(`${modelName(model)} gets the text summary, because ${why}. Switching back restores it.`);
}
