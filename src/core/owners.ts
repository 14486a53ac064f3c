import type { Host } from "./host/host.ts";
import { Connector } from "./line/connector.ts";
import { Observer } from "./observer/observer.ts";
import type { Registry } from "./registry/registry.ts";
import { type Recent, Routes } from "./registry/routes.ts";
import { Replayer } from "./replayer/replayer.ts";
import type { RouteKnowledge } from "./replayer/resolve.ts";
import { Slot } from "./slot.ts";

/** Each piece of a session's state is written by one of these alone. */
export interface Owners extends RouteKnowledge {
	readonly observer: Observer;
	readonly replayer: Replayer;
	readonly slot: Slot;
}

/** What exists before the core is loaded. */
export type Given = { host: Host; registry: Registry; recentByRoute: Map<string, Recent> };

export function createOwners({ host, registry, recentByRoute }: Given): Owners {
	const routes = new Routes(recentByRoute);
	const observer = new Observer(host);
	const connector = new Connector(host, {
		headersFor: (at) => observer.headersFor(at),
		isBusy: (at) => routes.isBusy(at),
	});
	const replayer = new Replayer({ host, registry, routes, connector });
	return { host, registry, routes, observer, connector, replayer, slot: new Slot(host) };
}
