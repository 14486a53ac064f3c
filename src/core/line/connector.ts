import { type ModelsSimpleStreamOptions, PI_ATTRIBUTION, type ProviderHeaders } from "@earendil-works/pi-ai";
import { type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import type { Adapter } from "../../contract.ts";
import { describe, Failure, kindOf } from "../../failure.ts";
import { createIdentity, digest, endpointOf, type Identity } from "../../identity/identity.ts";
import { isVirtual, modelName, type PiModel, routeOf } from "../../identity/route.ts";
import { sideRequestHeaders } from "../../protocols/providers.ts";
import { captureRequest, PROBE_MESSAGES } from "./capture.ts";
import { addSecrets, type Connection, CREDENTIAL_HEADER } from "./connection.ts";
import { honoursFetch } from "./dry-run.ts";

/** Who a route is under one set of credentials. */
export interface Identification {
	identity: Identity;
	/** The model's name as this route's payloads spell it. */
	wireModel: unknown;
}

/** Opens connections as this session's turns do, and finds out who is at the other end. It sends nothing. */
export class Connector {
	readonly #ctx: ExtensionContext;
	readonly #headersOfTurns: (model: PiModel) => ProviderHeaders | undefined;
	readonly #identified = new Map<string, { authDigest: string; result: Promise<Identification> }>();

	constructor(ctx: ExtensionContext, headersOfTurns: (model: PiModel) => ProviderHeaders | undefined) {
		this.#ctx = ctx;
		this.#headersOfTurns = headersOfTurns;
	}

	async connect(model: PiModel, { withTurnHeaders = true } = {}): Promise<Connection> {
		// A virtual model's last turn may have gone to another provider than its next request will.
		const turnHeaders = withTurnHeaders && !isVirtual(model) ? this.#headersOfTurns(model) : undefined;
		const { modelRegistry: registry, sessionManager } = this.#ctx;
		const auth = isVirtual(model) ? ({ ok: true } as const) : await registry.getApiKeyAndHeaders(model);
		if (!auth.ok) throw new Failure("auth", describe(auth.error));
		const { apiKey, headers }: Pick<ModelsSimpleStreamOptions, "apiKey" | "headers"> & { ok: true } = auth;

		const secrets = new Set<string>();
		for (const values of [{ key: apiKey }, headers, turnHeaders]) addSecrets(secrets, values);
		return {
			registry,
			model,
			route: routeOf(registry, model),
			apiKey,
			authDigest: digest(JSON.stringify([auth, turnHeaders])),
			secrets,
			options: {
				sessionId: sessionManager.getSessionId(),
				transport: "sse",
				disableContinuation: true,
				maxRetries: 0,
				identity: { userAgent: "detailed", version: VERSION, client: "pi-coding-agent", attribution: PI_ATTRIBUTION },
				transformHeaders: (fresh) => ({
					...(turnHeaders ? withFreshCredentials(turnHeaders, fresh) : fresh),
					...sideRequestHeaders(model),
				}),
			},
		};
	}

	/**
	 * The same from a model, with an error that is fit to be shown. Reading credentials can mean running the user's
	 * password manager, so where nothing is sent on the strength of it, `asLastSeen` makes do with the last answer.
	 */
	async lookUp(
		model: PiModel,
		adapter: Adapter,
		{ asLastSeen = false, withTurnHeaders = true } = {},
	): Promise<Identification> {
		const known = asLastSeen && (await this.#identified.get(keyOf(model, adapter))?.result.catch(() => undefined));
		if (known) return known;
		const connection = await this.connect(model, { withTurnHeaders });
		return this.identify(connection, adapter).catch((error: unknown) => {
			throw new Failure(kindOf(error), describe(error, connection.secrets));
		});
	}

	/** Pi resolves parts of an identity inside the provider, so it is read off a captured request until auth changes. */
	identify(connection: Connection, adapter: Adapter): Promise<Identification> {
		const { authDigest, model } = connection;
		const key = keyOf(model, adapter);
		const known = this.#identified.get(key);
		if (known?.authDigest === authDigest) return known.result;

		const result = readIdentity(connection, adapter);
		this.#identified.set(key, { authDigest, result });
		// A token exchange that failed once may work at the next turn.
		result.catch(
			(error: unknown) => (error instanceof Failure && error.kind === "local") || this.#identified.delete(key),
		);
		return result;
	}
}

function keyOf(model: PiModel, adapter: Adapter): string {
	return JSON.stringify([modelName(model), model.baseUrl, adapter.id]);
}

async function readIdentity(connection: Connection, adapter: Adapter): Promise<Identification> {
	const { route } = connection;
	if (!(await honoursFetch(connection))) {
		throw new Failure("local", `the extension that provides ${route.provider} ignores Pi's fetch option`);
	}
	const { request, payload } = await captureRequest(connection, PROBE_MESSAGES);
	const binding = { ...adapter.identify(request, route), endpoint: endpointOf(request.url) };
	return { identity: createIdentity(route, binding), wireModel: payload.model };
}

/** A turn's headers hold what other extensions added and removed, but its credentials may have expired since. */
function withFreshCredentials(turnHeaders: ProviderHeaders, fresh: ProviderHeaders): ProviderHeaders {
	const renewed = Object.entries(fresh).filter(([name]) => CREDENTIAL_HEADER.test(name) && turnHeaders[name]);
	return { ...turnHeaders, ...Object.fromEntries(renewed) };
}
