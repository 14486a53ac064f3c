import type { CompactionEntry } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { Value } from "typebox/value";
import type { Binding } from "../../contract.ts";
import { responsesBaseOf } from "../../identity/identity.ts";
import type { Checkpoint } from "../checkpoint.ts";
import { type Importer, importWindow, Protocol, Window } from "./window.ts";

const Tag = Type.Object({ type: Type.Literal("pi-provider-compaction/openai-responses") });
const Common = Type.Object({ provider: Type.String(), api: Type.String(), model: Type.String(), output: Window });
const Version1 = Type.Object({ version: Type.Literal(1) });
const Version2Or3 = Type.Object({
	version: Type.Enum([2, 3]),
	protocol: Protocol,
	identity: Type.Object({
		endpoint: Type.String(),
		organization: Type.Optional(Type.String()),
		project: Type.Optional(Type.String()),
		accountId: Type.Optional(Type.String()),
		azureApiVersion: Type.Optional(Type.String()),
		azureDeployment: Type.Optional(Type.String()),
	}),
});
const Coverage = Type.Object({
	coverage: Type.Object({ firstKeptEntryId: Type.String(), sourceLeafId: Type.String() }),
});

export const readNijaru: Importer = (entry) => {
	if (!Value.Check(Tag, entry.details)) return undefined;
	return {
		importedFrom: "nijaru/pi-provider-compaction",
		summary: Value.Check(Version1, entry.details) ? undefined : entry.summary,
		checkpoint: readCheckpoint(entry),
	};
};

function readCheckpoint({ details, firstKeptEntryId, parentId }: CompactionEntry): Checkpoint | undefined {
	if (!Value.Check(Common, details)) return undefined;
	const saved = { provider: details.provider, api: details.api, modelId: details.model, items: details.output };
	if (Value.Check(Version1, details)) return importWindow({ ...saved, protocol: "responses-compact" });
	if (!Value.Check(Version2Or3, details)) return undefined;

	const { version, protocol, identity } = details;
	const binding: Binding = {
		// Empty when the base URL came from an Azure resource name.
		...(URL.canParse(identity.endpoint) && { baseUrl: responsesBaseOf(identity.endpoint) }),
		organization: identity.organization,
		project: identity.project,
		...(identity.accountId && { account: identity.accountId }),
		...(identity.azureApiVersion && { apiVersion: identity.azureApiVersion }),
		...(identity.azureDeployment && { model: identity.azureDeployment }),
	};
	if (version === 2) return importWindow({ ...saved, protocol, binding });
	const endsAtTheCut =
		Value.Check(Coverage, details) &&
		details.coverage.firstKeptEntryId === firstKeptEntryId &&
		details.coverage.sourceLeafId === parentId;
	return endsAtTheCut ? importWindow({ ...saved, protocol, binding, covers: "prefix" }) : undefined;
}
