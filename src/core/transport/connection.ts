import { type ModelsSimpleStreamOptions, PI_ATTRIBUTION, type ProviderHeaders } from "@earendil-works/pi-ai";
import { type ModelRegistry, VERSION } from "@earendil-works/pi-coding-agent";
import type { Route } from "../../contract.ts";
import { describe, Failure } from "../../failure.ts";
import { digest } from "../../identity/identity.ts";
import { type PiModel, routeOf } from "../../identity/route.ts";
import type { Session } from "../session.ts";

/** A way to reach a model through Pi, as this session's turns do. */
export interface Connection {
	registry: ModelRegistry;
	model: PiModel;
	route: Route;
	options: ModelsSimpleStreamOptions;
	/** Changes whenever the credentials or headers do. */
	authDigest: string;
	/** Values that must never be shown or saved. */
	secrets: Set<string>;
}

const CREDENTIAL_HEADER = /auth|key|token|secret|cookie/i;
const SHORTEST_SECRET = 4;
const SHORTEST_OTHER_VALUE = 8;

export async function connect(session: Session, model: PiModel, { withTurnHeaders = true } = {}): Promise<Connection> {
	const turnHeaders = withTurnHeaders ? session.turns.headersFor(model) : undefined;
	const { modelRegistry: registry, sessionManager } = session.ctx;
	const auth = await registry.getApiKeyAndHeaders(model);
	if (!auth.ok) throw new Failure("auth", describe(auth.error));

	const secrets = new Set<string>();
	for (const headers of [{ key: auth.apiKey }, auth.headers, turnHeaders]) addSecrets(secrets, headers);
	return {
		registry,
		model,
		route: routeOf(registry, model),
		authDigest: digest(JSON.stringify([auth, turnHeaders])),
		secrets,
		options: {
			sessionId: sessionManager.getSessionId(),
			transport: "sse",
			disableContinuation: true,
			maxRetries: 0,
			identity: { userAgent: "detailed", version: VERSION, client: "pi-coding-agent", attribution: PI_ATTRIBUTION },
			transformHeaders: (fresh) => (turnHeaders ? withFreshCredentials(turnHeaders, fresh) : fresh),
		},
	};
}

/** A turn's headers hold what other extensions added and removed, but its credentials may have expired since. */
function withFreshCredentials(turnHeaders: ProviderHeaders, fresh: ProviderHeaders): ProviderHeaders {
	const renewed = Object.entries(fresh).filter(([name]) => CREDENTIAL_HEADER.test(name) && turnHeaders[name]);
	return { ...turnHeaders, ...Object.fromEntries(renewed) };
}

export function addSecrets(secrets: Set<string>, values: Record<string, string | null | undefined> = {}): void {
	for (const [name, value] of Object.entries(values)) {
		const secret = value?.replace(/^(Bearer|Basic) /i, "") ?? "";
		if (secret.length >= (CREDENTIAL_HEADER.test(name) ? SHORTEST_SECRET : SHORTEST_OTHER_VALUE)) secrets.add(secret);
	}
}
