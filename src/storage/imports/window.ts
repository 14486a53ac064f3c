import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "typebox";
import type { Binding } from "../../contract.ts";
import { createIdentity } from "../../identity/identity.ts";
import type { Checkpoint, Contents } from "../checkpoint.ts";

/** Reads one extension's format. `undefined` means that the entry is not in it. */
export type Importer = (entry: CompactionEntry, entries: readonly SessionEntry[]) => Contents | undefined;

const OpaqueItem = Type.Object({
	type: Type.Enum(["compaction", "compaction_summary"]),
	encrypted_content: Type.String({ minLength: 1 }),
});

/** Responses input items, at least one of them opaque. */
export const Window = Type.Array(Type.Object({}), { contains: OpaqueItem });

export const Protocol = Type.Enum(["remote-v2", "responses-compact", "context-management"]);

interface Saved {
	protocol: Static<typeof Protocol>;
	provider: string;
	api: string;
	modelId: string;
	items: Static<typeof Window>;
	binding?: Binding;
	covers?: Checkpoint["covers"];
}

export function importWindow({
	protocol,
	modelId,
	items,
	binding = {},
	covers = "whole",
	...route
}: Saved): Checkpoint {
	return { protocol, identity: createIdentity(route, binding), onlyModelId: modelId, state: { items }, covers };
}
