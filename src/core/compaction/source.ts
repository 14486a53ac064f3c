import type { Outgoing } from "../policy/snapshot.ts";
import type { Serialised } from "../provider/connection.ts";
import type { Transcript } from "./transcript.ts";

/** The ordinary request that ends at the cut. */
export type SourceRequest = Serialised & Pick<Outgoing, "replayed">;

/** What a compaction is made from. Each form is worked out only if it is needed. */
export interface Source {
	/** `undefined` if the plan needs no request. It rejects if the request turns out to be unusable. */
	request: Promise<SourceRequest> | undefined;
	/** The summary of the earlier history, if there is one that is not a placeholder. */
	previousSummary?: string | undefined;
	/** What the user typed. */
	prompts(): ReadonlySet<string>;
	/** The same history as messages, with a placeholder replaced by a real summary. */
	transcript(): Promise<Transcript>;
}
