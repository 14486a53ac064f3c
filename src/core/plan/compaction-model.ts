import { isSameBackend, modelName, type PiModel } from "../../identity/route.ts";
import type { Session } from "../session.ts";
import type { Plan } from "./plan.ts";

/** The model that the `compactionModel` setting names, if it can do this compaction. */
export function findCompactionModel(
	session: Session,
	{ model, promptTokens, coveredTokens }: Plan,
): PiModel | undefined {
	const name = session.settings.compactionModel.trim();
	if (!name) return undefined;
	const registry = session.ctx.modelRegistry;
	const [provider = "", ...id] = name.split("/");
	const found = registry.find(model.provider, name) ?? registry.find(provider, id.join("/"));

	const decline = (problem: string): undefined => {
		session.warn(`compactionModel "${name}" ${problem}, so ${modelName(model)} compacts instead.`);
	};
	if (!found) return decline('is not known (try "pi update --models")');
	if (!isSameBackend(found, model)) return decline("is on another provider, API or endpoint");
	if (found.contextWindow < promptTokens + coveredTokens) return decline("has too small a window for this history");
	return found.id === model.id ? undefined : found;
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
