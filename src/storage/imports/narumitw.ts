import { Type } from "typebox";
import { Value } from "typebox/value";
import { responsesBaseOf } from "../../identity/identity.ts";
import type { Checkpoint } from "../checkpoint.ts";
import { customData } from "../notes.ts";
import { type Importer, importWindow, Protocol, Window } from "./window.ts";

/** The second kind is written by a fork, which also saves `baseUrl`. */
const Tag = Type.Object({
	kind: Type.Enum(["pi-codex-remote-compaction", "pi-codex-compaction"]),
	checkpointId: Type.Optional(Type.Unknown()),
});
const Details = Type.Object({
	version: Type.Enum([1, 2, 3]),
	provider: Type.String(),
	api: Type.String(),
	modelId: Type.String(),
	protocol: Type.Union([Protocol, Type.Literal("remote-compaction-v2")]),
	replacementHistory: Window,
	baseUrl: Type.Optional(Type.String()),
});
const Plaintext = Type.Object({
	entryId: Type.String(),
	checkpointId: Type.String(),
	summary: Type.String({ minLength: 1 }),
});

/** The entry's own summary is always a placeholder, but a real one may have been saved later on the branch. */
export const readNarumitw: Importer = ({ id, details }, entries) => {
	if (!Value.Check(Tag, details)) return undefined;
	const plaintext = customData(entries, "codex-compact:plaintext-v1")
		.filter((data) => Value.Check(Plaintext, data))
		.findLast((data) => data.entryId === id && data.checkpointId === details.checkpointId);
	return { importedFrom: "pi-codex-compact", summary: plaintext?.summary, checkpoint: readCheckpoint(details) };
};

function readCheckpoint(details: unknown): Checkpoint | undefined {
	if (!Value.Check(Details, details)) return undefined;
	const { provider, api, modelId, protocol, replacementHistory: items, baseUrl } = details;
	if (baseUrl && !URL.canParse(baseUrl)) return undefined;
	return importWindow({
		provider,
		api,
		modelId,
		items,
		protocol: protocol === "remote-compaction-v2" ? "remote-v2" : protocol,
		binding: baseUrl ? { baseUrl: responsesBaseOf(baseUrl) } : {},
	});
}
