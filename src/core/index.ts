import type { Host } from "./host/host.ts";
import { Orchestrator, type RecallTool } from "./orchestrator.ts";
import { createOwners, type Owners } from "./owners.ts";
import type { Registry } from "./registry/registry.ts";
import { sendTurn } from "./turns.ts";

export interface Core extends Owners {
	readonly orchestrator: Orchestrator;
}

export function createCore(host: Host, registry: Registry, recall: RecallTool, isNewBranch: boolean): Core {
	const owners = createOwners(host, registry);
	host.neighbours.aroundPayloadHooks = (payload) => sendTurn(owners, payload);
	return { ...owners, orchestrator: new Orchestrator(owners, recall, isNewBranch) };
}
