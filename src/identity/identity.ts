import { createHash } from "node:crypto";
import type { Binding, Route } from "../contract.ts";

/** Who may read a checkpoint. Everything but the provider and API is a digest, so it is safe on disk. */
export interface Identity {
	provider: string;
	api: string;
	digests: Record<string, string>;
}

export function digest(value: string): string {
	return createHash("sha256").update(value).digest("hex").slice(0, 32);
}

export function createIdentity({ provider, api }: Pick<Route, "provider" | "api">, binding: Binding): Identity {
	const digests = Object.entries(binding).map(([field, value]) => [field, digest(value ?? "")]);
	return { provider, api, digests: Object.fromEntries(digests) };
}

/** The first field of the issuer's identity that the recipient does not share, or `undefined` if all of them match. */
export function findMismatch(issuer: Identity, recipient: Identity): string | undefined {
	if (issuer.provider !== recipient.provider) return "provider";
	if (issuer.api !== recipient.api) return "API";
	return Object.keys(issuer.digests).find((field) => issuer.digests[field] !== recipient.digests[field]);
}

/** A URL without credentials, query or trailing slashes. */
export function endpointOf(url: string): string {
	const { origin, pathname } = new URL(url);
	return origin + pathname.replace(/\/+$/, "");
}

/** A Responses URL without the suffixes that Pi adds to a configured base URL, so that either spelling compares equal. */
export function responsesBaseOf(url: string): string {
	return endpointOf(url).replace(/(\/codex|\/openai(\/v1)?)?(\/responses)?$/, "");
}
