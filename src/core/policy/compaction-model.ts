import { isSameBackend, modelName, type PiModel } from "../../identity/route.ts";
import type { Writer } from "./snapshot.ts";

/** The model that the `compactionModel` setting names, if it is one that can stand in for `model`. */
export function findWriter(
	name: string,
	model: PiModel,
	find: (provider: string, id: string) => PiModel | undefined,
): Writer {
	if (!name) return { type: "none" };
	const [provider = "", ...id] = name.split("/");
	const found = find(model.provider, name) ?? find(provider, id.join("/"));
	if (!found) return { type: "unusable", problem: 'is not known (try "pi update --models")' };
	if (!isSameBackend(found, model)) return { type: "unusable", problem: "is on another provider, API or endpoint" };
	return found.id === model.id ? { type: "none" } : { type: "found", model: found };
}

export function fitWriter(writer: Writer, requestTokens: number): Writer {
	const isTooSmall = writer.type === "found" && writer.model.contextWindow < requestTokens;
	return isTooSmall ? { type: "unusable", problem: "has too small a window for this history" } : writer;
}

export function describeUnusable(name: string, problem: string, model: PiModel): string {
	return `compactionModel "${name}" ${problem}, so ${modelName(model)} compacts instead`;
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
