import type { Message, ModelsSimpleStreamOptions } from "@earendil-works/pi-ai";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import type { Payload, Route } from "../../contract.ts";
import type { PiModel } from "../../identity/route.ts";

export type Options = ModelsSimpleStreamOptions;

/** A payload, and the messages from which Pi derives some of its headers. The messages themselves are not sent. */
export type Serialised = { payload: Payload; messages: Message[] };

/** A way to reach a model through Pi. */
export interface Connection {
	registry: ModelRegistry;
	model: PiModel;
	route: Route;
	options: Options;
	apiKey: string | undefined;
	/** Changes whenever the credentials or headers do. */
	authDigest: string;
	/** Values that must never be shown or saved. */
	secrets: Set<string>;
}

export const CREDENTIAL_HEADER = /auth|key|token|secret|cookie/i;
const SHORTEST_SECRET = 4;
const SHORTEST_OTHER_VALUE = 8;

export function addSecrets(secrets: Set<string>, values: Record<string, string | null | undefined> = {}): void {
	for (const [name, value] of Object.entries(values)) {
		const secret = value?.replace(/^(Bearer|Basic) /i, "") ?? "";
		if (secret.length >= (CREDENTIAL_HEADER.test(name) ? SHORTEST_SECRET : SHORTEST_OTHER_VALUE)) secrets.add(secret);
	}
}
