import type { Api, Model } from "@earendil-works/pi-ai";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import type { Route } from "../contract.ts";

export type PiModel = Model<Api>;

export function routeOf(registry: ModelRegistry, model: PiModel): Route {
	return { provider: model.provider, api: model.api, modelId: model.id, subscription: registry.isUsingOAuth(model) };
}

export function modelName(model: PiModel): string {
	return `${model.provider}/${model.id}`;
}

/** A key that is unique to a model, its endpoint and a protocol. */
export function routeKey(model: PiModel, protocol = ""): string {
	return JSON.stringify([modelName(model), model.api, model.baseUrl, protocol]);
}

export function getsImages(model: PiModel | undefined, areBlocked: boolean | undefined): boolean {
	return !areBlocked && (model?.input.includes("image") ?? false);
}

export function isSameBackend(first: PiModel, second: PiModel): boolean {
	return first.provider === second.provider && first.api === second.api && first.baseUrl === second.baseUrl;
}

export function isSameModel(first: PiModel, second: PiModel): boolean {
	return first.id === second.id && isSameBackend(first, second);
}

/** A virtual model has no provider of its own, and may route each request to a different one. */
export function isVirtual(model: PiModel): boolean {
	return model.api === "pi-virtual";
}
