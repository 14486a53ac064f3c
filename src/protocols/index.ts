import type { Adapter } from "../contract.ts";
import { anthropicCompaction } from "./anthropic.ts";
import { contextManagement } from "./context-management.ts";
import { remoteV2 } from "./remote-v2.ts";
import { responsesCompact } from "./responses-compact.ts";
import { xaiCompact } from "./xai.ts";

export const builtInAdapters: readonly Adapter[] = [
	remoteV2,
	responsesCompact,
	xaiCompact,
	contextManagement,
	anthropicCompaction,
];
