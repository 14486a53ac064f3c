import { describe } from "../../failure.ts";
import { findMismatch } from "../../identity/identity.ts";
import { type PiModel, routeOf } from "../../identity/route.ts";
import { keepsSummary, whyNotThroughGateway } from "../../protocols/providers.ts";
import { type Compacted, hasPlaceholder } from "../../storage/compacted.ts";
import type { Host } from "../pi/host.ts";
import type { ReplayedCheckpoint } from "../policy/snapshot.ts";
import type { Connector } from "../provider/connector.ts";
import type { Registry } from "../registry/registry.ts";
import type { Routes } from "../registry/routes.ts";

/**
 * The checkpoint, or why the summary is sent. A suspended checkpoint is used again if the user returns to its route.
 */
export type Resolution = ReplayedCheckpoint | { type: "summary"; why: string; isSuspended: boolean };

export interface RouteKnowledge {
	host: Host;
	registry: Registry;
	routes: Routes;
	connector: Connector;
}

export function unreadable(why: string, isSuspended = false): Resolution {
	return { type: "summary", why, isSuspended };
}

/** Whether this model, as the user reaches it now, is proven to read the checkpoint of a compaction. */
export async function resolveReplay(
	{ host, registry, connector }: RouteKnowledge,
	compacted: Compacted,
	model: PiModel | undefined,
	asLastSeen: boolean,
): Promise<Resolution> {
	const { entry, checkpoint, retired, importedFrom } = compacted;
	if (!checkpoint) return unreadable("the last compaction holds no usable checkpoint");
	if (retired !== undefined) return unreadable(`the checkpoint was retired (${retired})`);
	if (!importedFrom && host.settings.protocol === "none") return unreadable('the protocol is set to "none"');
	if (!host.neighbours.isInView) return unreadable("this Pi does not show what other extensions do to a request");
	if (!model) return unreadable("the model changed during the turn");

	const belongsElsewhere = (field: string): Resolution =>
		unreadable(`the checkpoint belongs to another ${field}`, true);
	if (model.provider !== checkpoint.identity.provider) return belongsElsewhere("provider");
	if (model.api !== checkpoint.identity.api) return belongsElsewhere("API");
	if ((checkpoint.onlyModelId ?? model.id) !== model.id) return belongsElsewhere("model");
	const { protocol } = checkpoint;
	const choice = registry.forReplaying(routeOf(host.ctx.modelRegistry, model), protocol);
	if (choice.type === "declined") return unreadable(choice.reason ?? `${protocol} does not work on ${model.api}`, true);

	try {
		// Other extensions' formats did not save the headers that extensions add, and we drop their tail before those are
		// known.
		const options = { withTurnHeaders: !importedFrom, asLastSeen: asLastSeen && !importedFrom };
		const { identity, wireModel, isVendor } = await connector.lookUp(model, choice.adapter, options);
		const mismatch = findMismatch(checkpoint.identity, identity);
		if (mismatch) return belongsElsewhere(mismatch);
		// If the route binds checkpoints to a model but the saved identity names none, only the model that made it may read
		// it.
		const isUnbound = identity.digests.model && !checkpoint.identity.digests.model;
		if (isUnbound && (checkpoint.model ?? model.id) !== model.id) return belongsElsewhere("model");

		const risk = !isVendor && whyNotThroughGateway(protocol, host.settings.protocol);
		if (risk) return unreadable(risk);

		const besideSummary = !hasPlaceholder(compacted) && keepsSummary(model, isVendor);
		return { type: "checkpoint", adapter: choice.adapter, checkpoint, entry, wireModel, besideSummary };
	} catch (error) {
		return unreadable(`the provider could not be identified (${describe(error)})`);
	}
}
