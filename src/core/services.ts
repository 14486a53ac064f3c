import type { VendorDomains } from "../protocols/vendors.ts";
import { Slot } from "./compaction/slot.ts";
import type { Host } from "./pi/host.ts";
import { Connector } from "./provider/connector.ts";
import type { Registry } from "./registry/registry.ts";
import { type Recent, Routes } from "./registry/routes.ts";
import { Observer } from "./replay/observer.ts";
import { Replayer } from "./replay/replayer.ts";
import type { RouteKnowledge } from "./replay/resolve.ts";
import { createScreen, type Screen } from "./replay/screen.ts";

/** The parts of the core. Each piece of a session's state is written by only one of them. */
export interface Services extends RouteKnowledge {
	readonly observer: Observer;
	readonly replayer: Replayer;
	readonly slot: Slot;
	readonly screen: Screen;
}

/** What exists before the core is loaded. */
export type Given = {
	host: Host;
	registry: Registry;
	recentByRoute: Map<string, Recent>;
	vendorDomains: VendorDomains;
};

export function createServices({ host, registry, recentByRoute, vendorDomains }: Given): Services {
	const routes = new Routes(recentByRoute);
	const observer = new Observer(host);
	const connector = new Connector(
		host,
		{
			headersFor: (at) => observer.headersFor(at),
			isBusy: (at) => routes.isBusy(at),
		},
		vendorDomains,
	);
	const screen = createScreen(host, connector);
	const replayer = new Replayer({ host, registry, routes, connector, screen });
	return { host, registry, routes, observer, connector, replayer, screen, slot: new Slot(host) };
}
