import type { SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { findOverride } from "../settings/pi-compactor.ts";
import { makesCompactions } from "../settings/settings.ts";
import { readCompacted } from "../storage/compacted.ts";
import type { Details } from "../storage/details.ts";
import { type Declined, declined, type Result } from "../storage/result.ts";
import { isObject } from "../strings.ts";
import type { Host } from "./pi/host.ts";
import type { Services } from "./services.ts";
import { currentSituation } from "./take-snapshot.ts";

/**
 * Settles the slot after a compaction was saved. The entry is read from the branch, because Pi's event can name an
 * older one with the same summary.
 */
export async function confirm({ host, slot, replayer }: Pick<Services, "host" | "slot" | "replayer">): Promise<void> {
	const { state } = slot;
	const details = readCompacted(host.branch)?.details;
	const isOurs = state.type === "offered" && details !== undefined && details === state.details;
	if (isOurs) {
		slot.complete();
		warnOfShortcomings(host, state.result, details);
	} else slot.drop("another compaction came first");
	await replayer.announce();
	await host.notices.afterCompaction(host.neighbours.compactionAnnounced, isOurs && host.settings.notify);
}

/** Remembers which of the extensions that Pi has just asked really compact, and names the first of them. */
export function noteRivals({ host, routes }: Pick<Services, "host" | "routes">): void {
	const isOverridden = findOverride(host.pi, host.ctx) !== undefined;
	for (const { path, name, loadsLater } of isOverridden ? [] : host.neighbours.compactors) {
		const { answers } = host.neighbours;
		const answer = answers.get(path);
		if (!answers.has(path) || (isObject(answer) && answer.cancel)) continue;
		// Pi keeps the last answer, so even an empty one from an extension that loads later replaces ours.
		const compacts = isObject(answer) && (loadsLater || answer.compaction !== undefined);
		routes.noteCompacts(path, compacts);
		if (compacts && makesCompactions(host.settings)) host.reportRival(name);
	}
}

/**
 * For when we have no summary. Pi's own compaction takes over, unless it would mistake a placeholder for the history.
 */
export function fallBack(host: Host, event: SessionBeforeCompactEvent, reason: string): { cancel: true } | undefined {
	const compacted = readCompacted(host.branch);
	// Another extension's placeholder may have been rebuilt just now.
	if (compacted?.importedFrom && compacted.summary) event.preparation.previousSummary = compacted.summary;
	if (!compacted || compacted.summary !== undefined) {
		host.warn(`No summary could be made (${reason}), so Pi's own compaction runs.`);
		return undefined;
	}
	const problem = `${compacted.importedFrom} left only a placeholder, and no real summary could be made (${reason})`;
	if (host.settings.allowLossyNativeFallback) {
		host.notices.alert(`${problem}. Compacting anyway, as allowed: the model can no longer read that history.`);
		return undefined;
	}
	host.notices.alert(
		`Compaction was cancelled: ${problem}. Nothing is lost. Run /compact again, perhaps on another model, or set ` +
			'"allowLossyNativeFallback": true to go on without that history.',
	);
	return { cancel: true };
}

export function warnNoCheckpoint(host: Host, { reason, notice }: Declined): void {
	if (!reason || notice === "never") return;
	const text = `Compacting to a text summary without a checkpoint: ${reason}.`;
	if (notice === "always") host.notices.warnOnce(text);
	else host.warn(text);
}

function warnOfShortcomings(host: Host, { native }: Result, { fallbackReason, tokensAfter }: Details): void {
	if (fallbackReason) warnNoCheckpoint(host, native.type === "declined" ? native : declined(fallbackReason));
	const { model } = host.ctx;
	const threshold = model ? currentSituation(host, model).threshold : 0;
	if (threshold > 0 && tokensAfter > threshold) {
		host.warn("Compacting frees too little on this window. Lower Pi's compaction.keepRecentTokens or reserveTokens.");
	}
}
