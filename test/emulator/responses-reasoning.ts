import { crc32 } from "node:zlib";
import { gptVersion } from "./model-rules.ts";
import { invalid, issuerOf, type RawItem, undecryptable } from "./responses-rules.ts";
import type { Exchange, Provider } from "./types.ts";

/** After a compaction these are declared afresh, so they are no edit. */
const NOT_HISTORY = ["reasoning", "compaction", "configuration_update", "additional_tools"];

/** What each reasoning item came after, by its id. */
const prefixes = new WeakMap<Provider, Map<string, Uint32Array>>();

const digest = (value: unknown): number => crc32(JSON.stringify(value));
const isHistory = (item: RawItem): boolean => !NOT_HISTORY.includes(item.type ?? "");
const settingsOf = ({ body }: Exchange): number => digest([body.tools, body.text?.format, body.reasoning?.effort]);

export function sealReasoning(exchange: Exchange, provider: Provider, id: string): string {
	const prefix = Uint32Array.from([settingsOf(exchange), ...exchange.body.input.filter(isHistory).map(digest)]);
	prefixes.set(provider, (prefixes.get(provider) ?? new Map()).set(id, prefix));
	return provider.vault.seal(issuerOf(exchange), { kind: exchange.kind, id });
}

/**
 * Returns the reasoning that is dropped in silence: another issuer's and, from GPT-6.2, any before which something was
 * inserted or edited. Deleting is allowed, and what precedes a compaction item is not compared.
 */
export function readReasoning(exchange: Exchange, provider: Provider, input: RawItem[]): object[] {
	const removed: object[] = [];
	const before = [settingsOf(exchange)];
	for (const item of input) {
		if (item.type === "compaction") before.length = 1;
		if (isHistory(item)) before.push(digest(item));
		if (item.type !== "reasoning") continue;

		const remove = (reason: string): number =>
			removed.push({ type: "reasoning", id: item.id, action: "removed", reason });
		const sealed = provider.vault.open<{ kind: string; id: string }>(issuerOf(exchange), item.encrypted_content ?? "");
		if (!sealed) remove("organization_mismatch");
		else if (sealed.id !== item.id) throw undecryptable(exchange, item, "item_id did not match the target item id");
		else if (sealed.kind !== "turn")
			throw invalid("Conflicting authenticated continuation identities.", "input", "invalid_value");
		else if (gptVersion(exchange) >= 6.2 && !isSubsequence(before, prefixes.get(provider)?.get(sealed.id)))
			remove("prefix_mismatch");
	}
	exchange.droppedThinking = removed.length;
	return removed;
}

function isSubsequence(part: number[], whole = new Uint32Array()): boolean {
	let next = 0;
	for (const value of whole) if (value === part[next]) next++;
	return next === part.length;
}
