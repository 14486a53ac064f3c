import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { ADAPTER_CHANNEL, type Adapter, type AdapterRegistrar } from "./contract.ts";

export * from "./contract.ts";
export { instructionItems, responsesProtocol, withoutOutputLimit } from "./protocols/responses.ts";
export { type Item, inputOf, isCompaction, textsOf, userMessage } from "./protocols/responses-items.ts";
export { type Output, readOutput } from "./protocols/responses-reply.ts";
export { replayFirst, replayInPlace, saveWindow } from "./protocols/responses-window.ts";

/** Call this from your extension's factory. It works in either load order and after `/reload`. */
export function registerAdapter(pi: Pick<ExtensionAPI, "events">, adapter: Adapter): void {
	pi.events.on(ADAPTER_CHANNEL, (registrar) => (registrar as AdapterRegistrar).register(adapter));
}
