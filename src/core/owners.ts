import type { Host } from "./host/host.ts";
import { Connector } from "./line/connector.ts";
import { Lines } from "./lines.ts";
import { Observer } from "./observer/observer.ts";
import type { Registry } from "./registry/registry.ts";
import { Routes } from "./registry/routes.ts";
import { Replayer } from "./replayer/replayer.ts";
import { Slot } from "./slot.ts";

/** Each piece of a session's state is written by one of these alone. */
export interface Owners {
	readonly host: Host;
	readonly registry: Registry;
	readonly routes: Routes;
	readonly observer: Observer;
	readonly lines: Lines;
	readonly replayer: Replayer;
	readonly slot: Slot;
}

export function createOwners(host: Host, registry: Registry): Owners {
	const routes = new Routes();
	const observer = new Observer(host);
	const connector = new Connector(host.ctx, (model) => observer.headersFor(model));
	const lines = new Lines(host, connector, routes);
	const replayer = new Replayer({ host, registry, routes, connector }, lines);
	return { host, registry, routes, observer, lines, replayer, slot: new Slot(host, lines) };
}
