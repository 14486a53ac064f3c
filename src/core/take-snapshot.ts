import { digest } from "../identity/identity.ts";
import { isVirtual, modelName, type PiModel, routeOf } from "../identity/route.ts";
import { isLocalServer } from "../protocols/providers.ts";
import { compactAtTokens, leastCompactAt } from "../settings/compact-at.ts";
import { isFinishedReply } from "../storage/branch.ts";
import { readLastCheckpoint, readSavedResults } from "../storage/result.ts";
import { lookUpRoute, type RouteFacts } from "./look-up-route.ts";
import type { Host } from "./pi/host.ts";
import { findCompactionModel } from "./policy/compaction-model.ts";
import { readSituation, type Situation } from "./policy/situation.ts";
import { addedSince } from "./policy/sizes.ts";
import type { Snapshot } from "./policy/snapshot.ts";
import type { Services } from "./services.ts";

/** The cheap part of a snapshot, which is enough to tell whether a compaction is near. */
export function currentSituation(host: Host, selected: PiModel): Situation {
	const model = isVirtual(selected)
		? { ...selected, contextWindow: routedModel(host, selected).contextWindow }
		: selected;
	const { enabled: autoCompacts, reserveTokens, keepRecentTokens } = host.piSettings.getCompactionSettings(selected);
	const settings = host.store.for(model);
	const sizeOf = (key: "compactAt" | "compactWhenIdle"): number | undefined =>
		host.canCompactEarly ? compactAtTokens(settings[key], model.contextWindow) : undefined;
	const situation = readSituation(host.branch, model, {
		autoCompacts,
		threshold: model.contextWindow - reserveTokens,
		keepRecentTokens,
		compactAt: sizeOf("compactAt"),
		compactWhenIdle: sizeOf("compactWhenIdle"),
	});

	for (const key of ["compactAt", "compactWhenIdle"] as const) {
		const [tokens = Infinity, least] = [sizeOf(key), leastCompactAt(keepRecentTokens)];
		if (tokens >= Math.min(situation.leastSize, situation.threshold)) continue;
		const cause =
			tokens < least
				? `The least that would do is ${least}`
				: "In this conversation, the system prompt and the messages that stay take too much of it";
		host.notices.warnOnce(
			`"${key}": ${JSON.stringify(settings[key])} leaves no room for work, so Pi's threshold applies. ${cause}.`,
		);
	}
	return situation;
}

/** Everything that a decision depends on. This sends nothing. */
export async function takeSnapshot(services: Services, model: PiModel): Promise<Snapshot> {
	return snapshotWith(services, await lookUpRoute(services, model));
}

/** A snapshot taken synchronously, from facts about the route that were looked up a moment ago. */
export function snapshotWith(
	{ host, observer, routes, slot }: Pick<Services, "host" | "observer" | "routes" | "slot">,
	{ selected: model, ...facts }: RouteFacts,
): Snapshot {
	const { modelRegistry, sessionManager, mode } = host.ctx;
	const situation = currentSituation(host, model);
	const settings = host.store.for(model);
	const saved = readSavedResults(situation.branch).findLast(({ result }) => result.coverage.model === modelName(model));
	const digestOf = (text: string): string | undefined => (text ? digest(text) : undefined);
	return {
		...situation,
		...observer.observed,
		...facts,
		now: Date.now(),
		route: routeOf(modelRegistry, model),
		settings,
		whyNotBesideTurns: whyNotBesideTurns(host, routes.isBusy(model), model),
		missesCache: routes.missesCache(model),
		lastCheckpoint: readLastCheckpoint(sessionManager, situation.branch),
		compactionModel: findCompactionModel({ model, settings }, (provider, id) => modelRegistry.find(provider, id)),
		saved: saved && { ...saved, payload: slot.payloadOf(saved.id) },
		lastAttemptId: slot.lastAttemptId,
		addedByRun: mode === "print" || mode === "json" ? addedSince(situation, host.openedAtId) : undefined,
		isBetweenRuns: host.isBetweenRuns,
		editorsDigest: digestOf(host.neighbours.editors.join("\n")),
		instructionsDigest: digestOf(settings.instructions.trim()),
		seesFinalForm: host.neighbours.isInView,
		canCompactEarly: host.canCompactEarly,
		blocksImages: host.piSettings.getBlockImages(),
	};
}

/** Pi holds a virtual model to the limits of the one that it last routed to. */
function routedModel({ ctx, branch }: Host, selected: PiModel): PiModel {
	if (!isVirtual(selected)) return selected;
	const last = branch.entries.findLast((entry) => entry.type === "message" && isFinishedReply(entry.message));
	const reply = last?.type === "message" && last.message.role === "assistant" ? last.message : undefined;
	return (reply && ctx.modelRegistry.find(reply.provider, reply.model)) ?? selected;
}

function whyNotBesideTurns(host: Host, isBusy: boolean, model: PiModel): string | undefined {
	if (isBusy) return "this provider refused one of your requests while a background one was open";
	const isChosen = host.store.isSet("prepareAhead", model) && host.store.for(model).prepareAhead;
	return isLocalServer(routedModel(host, model)) && !isChosen
		? 'a local server would make turns wait; set "prepareAhead": true if it has room'
		: undefined;
}
