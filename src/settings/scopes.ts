import { closest } from "fastest-levenshtein";
import { modelName, type PiModel } from "../identity/route.ts";
import type { Layers } from "./settings.ts";

/** One message for each key of `providers` that names no provider or model, and so never applies. */
export function findUnknownScopes({ files }: Layers, models: readonly PiModel[]): string[] {
	const known = new Set(models.flatMap((model) => [model.provider, modelName(model)]));
	return files.flatMap(({ source, scope }) => {
		if (scope === undefined || known.has(scope)) return [];
		const nearest = findNearest(scope.toLowerCase(), [...known], models);
		const hint = nearest ? ` The nearest is "${nearest}".` : "";
		return [`${source}: "providers.${scope}" names no provider or model.${hint}`];
	});
}

function findNearest(scope: string, known: string[], models: readonly PiModel[]): string | undefined {
	// A model without its provider, or "copilot" for "github-copilot", is many edits away from what was meant.
	const sameId = models.filter((model) => model.id.toLowerCase() === scope).map(modelName);
	const sameKind = known.filter((name) => name.includes("/") === scope.includes("/"));
	const overlapping = sameKind.filter((name) => name.includes(scope));
	const candidates = [sameId, overlapping, sameKind].find((names) => names.length > 0);
	return candidates && closest(scope, candidates);
}
