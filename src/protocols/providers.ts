import { BlockList, isIP } from "node:net";
import type { PiModel } from "../identity/route.ts";
import { RESPONSES_APIS } from "./responses.ts";

const LOCAL_NAME = /^[^.]+$|\.(localhost|local|lan|internal)$/;
const LOCAL_RANGES = ["0.0.0.0/32", "127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];

/**
 * Whether the summary is sent after the checkpoint too, so that a gateway that drops the checkpoint loses nothing that
 * Pi would have kept. Vendors are not sent it: text before the kept messages would invalidate their reasoning.
 */
export function keepsSummary({ api }: PiModel, isVendor: boolean): boolean {
	return !isVendor && RESPONSES_APIS.includes(api);
}

/** Claude's block cannot have the summary beside it, so through a gateway it is used only if the user names it. */
export function whyNotThroughGateway(adapterId: string, protocolSetting: string): string | undefined {
	return adapterId === "anthropic-compaction" && protocolSetting !== adapterId
		? `a gateway may drop Claude's checkpoint; if yours passes it on, set "protocol": "${adapterId}"`
		: undefined;
}

/** A local server answers one request at a time, so a background request would delay the user's turn. */
export function isLocalServer({ provider, cost, baseUrl }: PiModel): boolean {
	if (provider === "llama.cpp") return true;
	const host = URL.parse(baseUrl)?.hostname;
	if (!host || cost.input > 0 || cost.output > 0) return false;
	if (!isIP(host)) return LOCAL_NAME.test(host);
	const ranges = new BlockList();
	for (const [network = "", bits] of LOCAL_RANGES.map((range) => range.split("/")))
		ranges.addSubnet(network, Number(bits));
	return ranges.check(host);
}

/** Copilot bills a request that ends in a user message as one more prompt, unless told that the agent sent it. */
export function sideRequestHeaders({ provider }: PiModel): Record<string, string> {
	return provider === "github-copilot" ? { "X-Initiator": "agent" } : {};
}

/** Bedrock's client refuses Pi's `fetch` option. */
export function takesFetchOption({ api }: PiModel): boolean {
	return api !== "bedrock-converse-stream";
}

/** Google's SDK drops the headers of an error before Pi can pass them on. */
export function dropsErrorHeaders({ api }: PiModel): boolean {
	return api === "google-generative-ai" || api === "google-vertex";
}
