import { normalizeContext, type SimpleStreamOptions } from "@earendil-works/pi-ai";
import { PROBE_MESSAGES } from "./capture.ts";
import type { Connection } from "./connection.ts";

/** No client can fetch this scheme. */
const NOWHERE = "dry-run://nowhere";

/**
 * Whether a request on this route can be captured. Pi's own APIs allow it, but an extension's provider may ignore the
 * `fetch` option and really send the request. Such a provider is tested with an unreachable URL. In case it uses a URL
 * of its own, the signal aborts unless the provider has read `fetch` too.
 */
export async function honoursFetch({ registry, model, apiKey }: Connection): Promise<boolean> {
	const config = registry.getRegisteredProviderConfig(model.provider);
	const provider = config?.api === model.api ? config : registry.getRegisteredNativeProvider(model.provider);
	if (!provider?.streamSimple) return true;

	const stop = new AbortController();
	let isRead = false;
	let isCalled = false;
	const options: SimpleStreamOptions = {
		apiKey,
		transport: "sse",
		maxRetries: 0,
		get fetch() {
			isRead = true;
			return async () => {
				isCalled = true;
				stop.abort();
				throw stop.signal.reason;
			};
		},
		get signal() {
			queueMicrotask(() => isRead || stop.abort());
			return stop.signal;
		},
	};
	const context = normalizeContext({ messages: PROBE_MESSAGES });
	await provider.streamSimple({ ...model, baseUrl: NOWHERE }, context, options).result();
	return isCalled;
}
