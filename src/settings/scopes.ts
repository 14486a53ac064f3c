import { closest } from "fastest-levenshtein";
import { modelName, type PiModel } from "../identity/route.ts";

/** The provider or model that a mistyped key of `providers` most likely means. */
export function findNearestScope(mistyped: string, models: readonly PiModel[]): string | undefined {
	const scope = mistyped.toLowerCase();
	// A model without its provider, or "copilot" for "github-copilot", is many edits away from what was meant.
	const sameId = models.filter((model) => model.id.toLowerCase() === scope).map(modelName);
	const sameKind = models.map((model) => (scope.includes("/") ? modelName(model) : model.provider));
	const overlapping = sameKind.filter((name) => name.includes(scope));
	const candidates = [sameId, overlapping, sameKind].find((names) => names.length > 0);
	return candidates && closest(scope, candidates);
}
