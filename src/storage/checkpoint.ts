import type { Identity } from "../identity/identity.ts";

/** A checkpoint in memory, whichever extension saved it. */
export interface Checkpoint {
	protocol: string;
	identity: Identity;
	/** Set if the other extension's format ties it to one Pi model, which the identity does not name. */
	onlyModelId?: string;
	/** The model that made it, if that was saved. */
	model?: string;
	state: unknown;
	/** `prefix` ends where the kept tail begins. `whole` covers the kept tail too. */
	covers: "prefix" | "whole";
	/** About how much of the window it takes, if that was saved. */
	tokens?: number;
}

/** What one compaction entry holds. */
export interface Contents {
	/** `undefined` when the entry has only a placeholder. */
	summary: string | undefined;
	checkpoint: Checkpoint | undefined;
	/** The other extension that wrote it. */
	importedFrom?: string;
}
