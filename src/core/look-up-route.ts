import { describe, kindOf } from "../failure.ts";
import { type PiModel, routeOf } from "../identity/route.ts";
import { whyNotThroughGateway } from "../protocols/providers.ts";
import { findOverride } from "../settings/pi-compactor.ts";
import { readCompacted } from "../storage/compacted.ts";
import { declined } from "../storage/result.ts";
import type { Choice, Snapshot } from "./policy/snapshot.ts";
import type { Services } from "./services.ts";

/** The part of a snapshot that needs credentials, and so cannot be read synchronously. */
export type RouteFacts = Pick<Snapshot, "native" | "identity" | "isVendor" | "replayed" | "leftToOthers"> & {
	selected: PiModel;
};

type Sources = Pick<Services, "host" | "registry" | "routes" | "connector" | "replayer">;

/** Sends no model request. With `asLastSeen` it does not fetch credentials either, since a turn has just used them. */
export async function lookUpRoute(sources: Sources, model: PiModel, { asLastSeen = false } = {}): Promise<RouteFacts> {
	const { host, replayer } = sources;
	const { native, identity, isVendor = false } = await chooseNative(sources, model, asLastSeen);
	const leftToOthers = findOtherCompactor(sources, model, native);
	const compacted = readCompacted(host.branch);
	const replay = compacted && (await replayer.resolve(compacted, model, { asLastSeen }));
	const isUnplaced = compacted !== undefined && replay?.type === "checkpoint" && replayer.foundNoPlace(compacted);
	const obstacle = leftToOthers
		? declined(leftToOthers.reason, "never")
		: isUnplaced && native.type === "adapter" && declined("the previous checkpoint could not be placed in the request");
	const replayed = replay?.type === "checkpoint" && !isUnplaced ? replay : undefined;
	return { selected: model, native: obstacle || native, identity, isVendor, replayed, leftToOthers };
}

async function chooseNative(
	{ host, registry, routes, connector }: Sources,
	model: PiModel,
	asLastSeen: boolean,
): Promise<Pick<RouteFacts, "native"> & Partial<RouteFacts>> {
	const { enabled, protocol } = host.store.for(model);
	if (!enabled) return { native: declined('"enabled" is false', "never") };
	if (protocol === "summary" || protocol === "none")
		return { native: declined(`"protocol" is "${protocol}"`, "never") };
	const native = registry.forCompacting(routeOf(host.ctx.modelRegistry, model), protocol);
	if (native.type === "declined") return { native };
	const paused = routes.whyPaused(model, native.adapter.id);
	if (paused) return { native: paused };
	try {
		const { identity, isVendor } = await connector.lookUp(model, native.adapter, { asLastSeen });
		const risk = !isVendor && whyNotThroughGateway(native.adapter.id, protocol);
		return risk ? { native: declined(risk, "never") } : { native, identity, isVendor };
	} catch (error) {
		// On any other failure the compaction goes ahead, meets it again and reports it.
		return { native: kindOf(error) === "local" ? declined(describe(error)) : native };
	}
}

function findOtherCompactor({ host, routes }: Sources, model: PiModel, native: Choice): Snapshot["leftToOthers"] {
	const { enabled, protocol } = host.store.for(model);
	if (protocol === "none") return { type: "off", reason: '"protocol" is "none"' };
	if (!enabled) return { type: "off", reason: '"enabled" is false' };
	const override = findOverride(host.pi, host.ctx);
	if (override) {
		return {
			type: "extension",
			reason: `${override} names a compaction model, so compaction is left to it`,
			isAnnounced: true,
		};
	}

	// If we have no checkpoint to offer, we defer to any other compactor that has not been seen to only listen. If we
	// have one, we defer only to a compactor that is known to overrule us.
	const rival = host.neighbours.compactors.find(({ path, loadsLater }) =>
		native.type === "adapter" ? loadsLater && routes.compacts(path) : routes.compacts(path) !== false,
	);
	if (!rival) return undefined;
	return {
		type: "extension",
		reason: `${rival.name} ${routes.compacts(rival.path) ? "compacts" : "may compact"} in its own way`,
	};
}
