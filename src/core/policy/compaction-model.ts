import { isSameBackend, modelName, type PiModel } from "../../identity/route.ts";
import { declined } from "../../storage/result.ts";
import type { CompactionModel, Snapshot } from "./snapshot.ts";

type Find = (provider: string, id: string) => PiModel | undefined;
type ModelAndSettings = Pick<Snapshot, "model" | "settings">;

/** The model that the `compactionModel` setting names, if it is one that can stand in for the session's. */
export function findCompactionModel(current: ModelAndSettings, find: Find): CompactionModel {
	const { model, settings } = current;
	const name = settings.compactionModel.trim();
	if (!name) return declined('"compactionModel" is not set', "never");
	const [provider = "", ...id] = name.split("/");
	const found = find(model.provider, name) ?? find(provider, id.join("/"));
	if (!found) return declined(describeUnusable(current, 'is not known (try "pi update --models")'));
	if (!isSameBackend(found, model))
		return declined(describeUnusable(current, "is on another provider, API or endpoint"));
	return found.id === model.id
		? declined('"compactionModel" is the model in use', "never")
		: { type: "found", model: found };
}

export function fitCompactionModel(
	snapshot: Snapshot,
	requestTokens: number,
	history = "this history",
): CompactionModel {
	const { compactionModel } = snapshot;
	const isTooSmall = compactionModel.type === "found" && compactionModel.model.contextWindow < requestTokens;
	return isTooSmall ? declined(describeUnusable(snapshot, `has too small a window for ${history}`)) : compactionModel;
}

export function describeUnusable({ model, settings }: ModelAndSettings, problem: string): string {
	return `compactionModel "${settings.compactionModel}" ${problem}, so ${modelName(model)} compacts instead`;
}

/** Whether a payload that Pi built for one model uses only features that the other has too. */
export function acceptsPayloadOf(model: PiModel, original: PiModel): boolean {
	const features = ({ compat = {}, reasoning, input }: PiModel): string[] => [
		...Object.entries({ ...compat, reasoning }).flatMap(([name, value]) => (value === true ? [name] : [])),
		...input,
	];
	const supported = features(model);
	return features(original).every((feature) => supported.includes(feature));
}
