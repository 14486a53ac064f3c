import { Type } from "typebox";
import { Value } from "typebox/value";
import type { Checkpoint } from "../checkpoint.ts";
import { type Importer, importWindow, Window } from "./window.ts";

const Wrapped = Type.Object({ remoteCompaction: Type.Object({}) });
const Bare = Type.Object({ modelKey: Type.String() });
const ModelKey = Type.Object({ provider: Type.String(), api: Type.String(), id: Type.String() });
const Saved = Type.Object({
	version: Type.Enum([1, 2]),
	modelKey: Type.Union([Type.String({ pattern: "^[^:]+:[^:]+:." }), ModelKey]),
	replacementHistory: Window,
});

/** The later format of the angribot fork. */
const Forked = Type.Object({ nativeReplayCheckpoint: Type.Object({}) });
const ForkSaved = Type.Object({
	format: Type.Literal("native-replay-checkpoint/1"),
	producer: Type.Object({ modelKey: Type.Unknown() }),
	replacementHistory: Type.Unknown(),
});

export const readAlgal: Importer = ({ details, summary }) => {
	const saved = unwrap(details);
	return saved && { importedFrom: "pi-openai-server-compaction", summary, checkpoint: readCheckpoint(saved) };
};

function unwrap(details: unknown): object | undefined {
	if (Value.Check(Wrapped, details)) return details.remoteCompaction;
	if (Value.Check(Bare, details)) return details;
	if (!Value.Check(Forked, details)) return undefined;
	const saved = details.nativeReplayCheckpoint;
	return Value.Check(ForkSaved, saved) ? { ...saved, version: 2, modelKey: saved.producer.modelKey } : {};
}

function readCheckpoint(saved: object): Checkpoint | undefined {
	if (!Value.Check(Saved, saved)) return undefined;
	const { version, modelKey: key, replacementHistory: items } = saved;
	// A model id may itself contain colons.
	const [provider = "", api = "", ...id] = typeof key === "string" ? key.split(":") : [key.provider, key.api, key.id];
	const protocol = version === 1 ? "responses-compact" : "remote-v2";
	return importWindow({ protocol, provider, api, modelId: id.join(":"), items });
}
