import { modelName } from "../identity/route.ts";
import type { DebugLog } from "./pi/debug-log.ts";
import type { Decision } from "./policy/decide.ts";
import type { Plan } from "./policy/plan.ts";
import type { Snapshot, Trigger } from "./policy/snapshot.ts";

/** Logs only the fields named here, since a snapshot and a plan also hold the conversation. */
export function logDecision(log: DebugLog, snapshot: Snapshot, trigger: Trigger, decision: Decision): void {
	const { model, contextTokens, threshold, compactAt, keepRecentTokens, density, isVendor, replayed } = snapshot;
	log("decision", () => ({
		trigger: trigger.type === "asked" ? trigger.reason : trigger.type,
		decision: decision.type,
		// A give-up's reason is the provider's error, which can quote the conversation. The "response" event has a safe
		// form.
		...("reason" in decision && decision.type !== "give-up" && { reason: decision.reason }),
		...("plan" in decision && describePlan(decision.plan)),
		model: modelName(model),
		api: model.api,
		...{ contextTokens, threshold, compactAt, keepRecentTokens, density, isVendor },
		replays: replayed?.adapter.id,
	}));
}

function describePlan({ native, whyTranscript, requestTokens, summaryTokens, tailTokens }: Plan): object {
	const checkpoint = native.type === "wanted" ? { protocol: native.adapter.id } : { whyNoCheckpoint: native.reason };
	return { ...checkpoint, whyTranscript, requestTokens, summaryTokens, tailTokens };
}
