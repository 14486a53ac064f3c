import { describe, kindOf } from "../failure.ts";
import type { Identity } from "../identity/identity.ts";
import { isVirtual, modelName, type PiModel, routeOf } from "../identity/route.ts";
import { isLocalServer } from "../protocols/providers.ts";
import { compactAtTokens, leastCompactAt } from "../settings/compact-at.ts";
import { findOverride } from "../settings/pi-compactor.ts";
import { makesCompactions } from "../settings/settings.ts";
import { isFinishedReply } from "../storage/branch.ts";
import { type Declined, declined, readSavedResults } from "../storage/result.ts";
import type { Host } from "./pi/host.ts";
import { findCompactionModel } from "./policy/compaction-model.ts";
import { readSituation, type Situation } from "./policy/situation.ts";
import type { Choice, Snapshot } from "./policy/snapshot.ts";
import type { Services } from "./services.ts";

/** The cheap part of a snapshot, which is enough to tell whether a compaction is near. */
export function currentSituation(host: Host, selected: PiModel): Situation {
	const model = isVirtual(selected)
		? { ...selected, contextWindow: answeringModel(host, selected).contextWindow }
		: selected;
	const { enabled: autoCompacts, reserveTokens, keepRecentTokens } = host.piSettings.getCompactionSettings(selected);
	const threshold = model.contextWindow - reserveTokens;
	const compactAt = readCompactAt(host, model, threshold, keepRecentTokens);
	return readSituation(host.branch, model, { autoCompacts, threshold, compactAt, keepRecentTokens });
}

/** Asks every owner what it knows. This sends nothing. If a turn was `justAnswered`, who the route is has just been seen. */
export async function takeSnapshot(
	services: Services,
	model: PiModel,
	{ justAnswered = false } = {},
): Promise<Snapshot> {
	const { host, observer, replayer, routes, slot } = services;
	const { modelRegistry } = host.ctx;
	const settings = host.store.for(model);
	const [native, identity] = await chooseNative(services, model, justAnswered);
	const leftToOthers = findOtherCompactor(services, model, native);

	const situation = currentSituation(host, model);
	const { compacted, branch } = situation;
	const replay = compacted && (await replayer.resolve(compacted, model, { asLastSeen: justAnswered }));
	const foundNoPlace = compacted !== undefined && replay?.type === "checkpoint" && replayer.foundNoPlace(compacted);
	const unplaced = declined("the previous checkpoint could not be placed in the request");
	const saved = readSavedResults(branch).findLast(({ result }) => result.coverage.model === modelName(model));
	return {
		...situation,
		...observer.observed,
		now: Date.now(),
		route: routeOf(modelRegistry, model),
		settings,
		leftToOthers,
		whyNotBesideTurns: whyNotBesideTurns(services, model),
		native: leftToOthers ?? (foundNoPlace && native.type === "adapter" ? unplaced : native),
		identity,
		lastCheckpointTokens: routes.recent(model).checkpointTokens,
		compactionModel: findCompactionModel({ model, settings }, (provider, id) => modelRegistry.find(provider, id)),
		replayed: replay?.type === "checkpoint" && !foundNoPlace ? replay : undefined,
		saved: saved && { ...saved, payload: slot.payloadOf(saved.id) },
		othersEditRequests: host.neighbours.editsRequests,
		seesFinalForm: host.neighbours.isInView,
		blocksImages: host.piSettings.getBlockImages(),
	};
}

/** Pi holds a virtual model to the limits of the one that it last routed to. */
function answeringModel({ ctx, branch }: Host, selected: PiModel): PiModel {
	if (!isVirtual(selected)) return selected;
	const last = branch.entries.findLast((entry) => entry.type === "message" && isFinishedReply(entry.message));
	const reply = last?.type === "message" && last.message.role === "assistant" ? last.message : undefined;
	return (reply && ctx.modelRegistry.find(reply.provider, reply.model)) ?? selected;
}

function readCompactAt(host: Host, model: PiModel, threshold: number, keepRecentTokens: number): number | undefined {
	const setting = host.store.for(model).compactAt;
	const tokens = compactAtTokens(setting, model.contextWindow);
	if (tokens === undefined || tokens >= threshold) return undefined;
	const least = leastCompactAt(keepRecentTokens);
	if (tokens >= least) return tokens;
	host.notices.warnOnce(
		`"compactAt": ${JSON.stringify(setting)} leaves no room for work, so it is ignored. The least that would do is ${least}.`,
	);
	return undefined;
}

async function chooseNative(services: Services, model: PiModel, asLastSeen: boolean): Promise<[Choice, Identity?]> {
	const { host, registry, routes, connector } = services;
	const settings = host.store.for(model);
	const { protocol } = settings;
	if (!makesCompactions(settings) || protocol === "summary") return [declined()];
	const native = registry.forCompacting(routeOf(host.ctx.modelRegistry, model), protocol);
	if (native.type === "declined") return [native];
	const paused = routes.whyPaused(model, native.adapter.id);
	if (paused) return [paused];
	try {
		return [native, (await connector.lookUp(model, native.adapter, { asLastSeen })).identity];
	} catch (error) {
		// Any other failure is met again by the compaction, which reports it.
		return [kindOf(error) === "local" ? declined(describe(error)) : native];
	}
}

function findOtherCompactor({ host, routes }: Services, model: PiModel, native: Choice): Declined | undefined {
	if (!makesCompactions(host.store.for(model))) return declined();
	const override = findOverride(host.pi, host.ctx);
	if (override) return declined(`${override} names a compaction model, so compaction is left to it`);

	// Where we have no checkpoint to offer, the user chose the other one, unless it has shown that it only listens.
	const rival = host.neighbours.compactors.find(({ path, loadsLater }) =>
		native.type === "adapter" ? loadsLater && routes.compacts(path) : routes.compacts(path) !== false,
	);
	return (
		rival &&
		declined(`${rival.name} ${routes.compacts(rival.path) ? "compacts" : "may compact"} in its own way`, "never")
	);
}

function whyNotBesideTurns({ host, routes }: Services, model: PiModel): string | undefined {
	if (routes.isBusy(model)) return "this route turned a turn away while a request of ours was open";
	const isChosen = host.store.isSet("prepareAhead", model) && host.store.for(model).prepareAhead;
	const isLocal = isLocalServer(answeringModel(host, model));
	return isLocal && !isChosen
		? 'a local server would make turns wait; set "prepareAhead": true if it has room'
		: undefined;
}
