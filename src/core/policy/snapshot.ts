import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { Adapter, Payload, Route } from "../../contract.ts";
import type { Identity } from "../../identity/identity.ts";
import type { PiModel } from "../../identity/route.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Branch } from "../../storage/branch.ts";
import type { Checkpoint } from "../../storage/checkpoint.ts";
import type { Coverage, Declined, LastCheckpoint, Result, SavedResult } from "../../storage/result.ts";
import type { Situation } from "./situation.ts";

/** A checkpoint that the route can read, and how a request carries it. */
export interface ReplayedCheckpoint {
	type: "checkpoint";
	adapter: Adapter;
	checkpoint: Checkpoint;
	entry: CompactionEntry;
	/** The model's name as this route's payloads spell it. */
	wireModel: unknown;
	/** The summary is sent after the checkpoint, and is not replaced by it. */
	besideSummary: boolean;
}

/** A request in its final form, after every extension's edits. */
export interface Outgoing {
	payload: Payload;
	replayed: ReplayedCheckpoint | undefined;
	/** We dropped the kept tail from it, because an imported checkpoint covers that. */
	lacksKeptTail: boolean;
	/** Why it cannot be the source of a compaction, if it cannot. */
	flaw: string | undefined;
}

/** A request that the model really got, tied to its place on the branch. */
export interface SentRequest extends Outgoing {
	model: PiModel;
	branch: Branch;
	blockedImages: boolean;
	sentAt: number;
}

export type Turn = SentRequest & { reply: AssistantMessage };
export type Choice = { type: "adapter"; adapter: Adapter } | Declined;
/** What `compactionModel` names, or why that cannot be used. */
export type CompactionModel = { type: "found"; model: PiModel } | Declined;

/** What turns have shown so far. */
export interface Observed {
	/** Recent turns, oldest first and spread over Pi's kept tail. All are on one model and follow the same compaction. */
	turns: readonly Turn[];
	/** When the provider last saw this conversation, cache warm-ups included. */
	lastRequestAt: number;
	/** The entries that another extension keeps from the model. */
	hiddenIds: ReadonlySet<string>;
	/** Whether a turn has shown what other extensions do to this conversation. */
	hasSeenTurn: boolean;
	/** Whether a payload holds text of the branch that the model no longer gets. */
	holdsHiddenText(payload: Payload): boolean;
}

/** Everything that a decision depends on, at one moment. */
export interface Snapshot extends Situation, Observed {
	now: number;
	route: Route;
	settings: Settings;
	/** Set if Pi compacts because we are switched off, or if another extension compacts. */
	leftToOthers: { type: "off" | "extension"; reason: string; isAnnounced?: boolean } | undefined;
	/** Why a request of ours would get in the way of a turn, if it would. */
	whyNotBesideTurns: string | undefined;
	native: Choice;
	/** The identity that a checkpoint made now would be bound to. */
	identity: Identity | undefined;
	/** Requests go straight to the vendor's own service, and not to a gateway. */
	isVendor: boolean;
	/** A summary that should have read this route's prompt cache did not. */
	missesCache: boolean;
	lastCheckpoint: LastCheckpoint | undefined;
	compactionModel: CompactionModel;
	/** How the next request carries the newest checkpoint. */
	replayed: ReplayedCheckpoint | undefined;
	/** The newest result on the branch that was prepared for this model. */
	saved: (SavedResult & Pick<Job, "payload">) | undefined;
	/** The leaf when Pi last compacted, or tried to. */
	lastAttemptId: string | undefined;
	/** The tokens that a print or JSON run has added. Such a process cannot know when it will end. */
	addedByRun: number | undefined;
	/** No turn has begun since the session was opened or the last run ended. */
	isBetweenRuns: boolean;
	/** A digest of the other extensions that may edit requests, if there are any. */
	editorsDigest: string | undefined;
	/** A digest of the `instructions` setting, if it is set. */
	instructionsDigest: string | undefined;
	/** Pi can be made to compact before its own threshold. */
	canCompactEarly: boolean;
	/** Requests can be seen as they leave, after every other extension's edits. */
	seesFinalForm: boolean;
	blocksImages: boolean;
}

/** Pi asks for a compaction. `isEarly` if that is because we said that one was due. */
export type Asked = Omit<SessionBeforeCompactEvent, "type"> & { type: "asked"; isEarly: boolean };

export type Trigger =
	| Asked
	/** A reply has been saved. `mayBeLast` if there is a good chance that no more will follow on this branch. */
	| { type: "reply"; mayBeLast: boolean }
	/** Pi is idle, and the prompt cache is about to expire. */
	| { type: "idle" }
	/** A prompt has come, the session was opened, or the model, the branch or the settings changed. */
	| { type: "review" };

export interface Job {
	coverage: Coverage;
	/** The request that it was made from. It is not known if it was rebuilt, or the result was read from the branch. */
	payload: Payload | undefined;
	/** It began because Pi asked, and not ahead of time. */
	isAwaited: boolean;
	/** Its cut cannot move, since a checkpoint replaces exactly what it was made from. */
	hasCheckpoint: boolean;
}

/** The one compaction under way. */
export type SlotState =
	| { type: "empty" }
	| { type: "running"; job: Job }
	| { type: "ready"; job: Job; result: Result; savedId: string | undefined }
	/** Pi has been given its entry, and has not yet saved it. */
	| { type: "offered"; job: Job; result: Result; savedId: string | undefined; details: object }
	/** `retryAt` is set if the failure may pass by itself. `isFinal` if Pi should not be kept waiting for another try. */
	| { type: "failed"; job: Job; reason: string; isFinal: boolean; retryAt?: number | undefined };
