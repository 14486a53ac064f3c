import { PI_ATTRIBUTION, type ProviderHeaders } from "@earendil-works/pi-ai";
import { VERSION } from "@earendil-works/pi-coding-agent";
import type { Adapter } from "../../contract.ts";
import { describe, Failure, kindOf } from "../../failure.ts";
import { createIdentity, digest, endpointOf, type Identity } from "../../identity/identity.ts";
import { isVirtual, type PiModel, routeKey, routeOf } from "../../identity/route.ts";
import { sideRequestHeaders } from "../../protocols/providers.ts";
import { isVendorUrl, type VendorDomains } from "../../protocols/vendors.ts";
import type { Host } from "../pi/host.ts";
import { captureRequest, PROBE_MESSAGES } from "./capture.ts";
import { addSecrets, type Connection, CREDENTIAL_HEADER } from "./connection.ts";
import { honoursFetch } from "./dry-run.ts";

/** The longest that a timer can wait, which stands for Pi's "no limit". */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** A route's identity under one set of credentials, whether it is the vendor, and the model's name in its payloads. */
export type Identification = Promise<{ identity: Identity; isVendor: boolean; wireModel: unknown }>;
type ConnectOptions = Partial<{
	withTurnHeaders: boolean;
	secrets: Set<string>;
	sessionId: string;
	asLastSeen: boolean;
}>;

/** What the session's own turns have shown. */
interface Traffic {
	headersFor(model: PiModel): ProviderHeaders | undefined;
	isBusy(model: PiModel): boolean;
}

/** Opens connections the way that this session's turns do, and identifies their routes. It sends no model request. */
export class Connector {
	readonly #host: Host;
	readonly traffic: Traffic;
	readonly #identified = new Map<string, { authDigest: string; result: Identification }>();
	readonly #vendorDomains: VendorDomains;
	#cancelled = 0;

	constructor(host: Host, traffic: Traffic, vendorDomains: VendorDomains) {
		this.#vendorDomains = vendorDomains;
		this.#host = host;
		this.traffic = traffic;
	}

	async connect(
		model: PiModel,
		{ withTurnHeaders = true, secrets = new Set(), sessionId }: ConnectOptions,
	): Promise<Connection> {
		const { modelRegistry: registry, sessionManager } = this.#host.ctx;
		// A virtual model's last turn may have gone to another provider than its next request will.
		const turnHeaders = withTurnHeaders && !isVirtual(model) ? this.traffic.headersFor(model) : undefined;
		const auth = isVirtual(model) ? undefined : await registry.getApiKeyAndHeaders(model);
		if (auth && !auth.ok) throw new Failure("auth", describe(auth.error));
		for (const values of [{ key: auth?.apiKey }, auth?.headers, turnHeaders]) addSecrets(secrets, values);

		const { piSettings } = this.#host;
		const options: Connection["options"] = {
			sessionId: sessionId ?? sessionManager.getSessionId(),
			transport: "sse",
			disableContinuation: true,
			maxRetries: 0,
			timeoutMs:
				piSettings.getProviderRetrySettings().timeoutMs ?? (piSettings.getHttpIdleTimeoutMs() || MAX_TIMEOUT_MS),
			identity: { userAgent: "detailed", version: VERSION, client: "pi-coding-agent", attribution: PI_ATTRIBUTION },
			transformHeaders: (fresh) => ({ ...withFreshCredentials(turnHeaders, fresh), ...sideRequestHeaders(model) }),
		};
		const authDigest = digest(JSON.stringify([auth, turnHeaders]));
		return { registry, model, route: routeOf(registry, model), options, apiKey: auth?.apiKey, authDigest, secrets };
	}

	/**
	 * Pi resolves parts of an identity inside the provider, so it is read off a captured request, and cached until the
	 * credentials change.
	 */
	identify(connection: Connection, adapter: Adapter): Identification {
		const { authDigest, model, secrets } = connection;
		const key = routeKey(model, adapter.id);
		const known = this.#identified.get(key);
		if (known?.authDigest === authDigest) return known.result;

		const result = readIdentity(connection, adapter, this.#vendorDomains).catch((error: unknown) => {
			// A token exchange that failed once may work at the next turn.
			if (kindOf(error) !== "local") this.#identified.delete(key);
			throw new Failure(kindOf(error), describe(error, secrets));
		});
		this.#identified.set(key, { authDigest, result });
		return result;
	}

	/**
	 * Connects and identifies. Connecting can run the user's password manager, so a caller that sends nothing can pass
	 * `asLastSeen` to reuse the last answer.
	 */
	async lookUp(model: PiModel, adapter: Adapter, options: ConnectOptions = {}): Identification {
		const known = options.asLastSeen ? this.#identified.get(routeKey(model, adapter.id)) : undefined;
		return (await known?.result.catch(() => undefined)) ?? this.identify(await this.connect(model, options), adapter);
	}

	noteCancelled(): void {
		this.#cancelled++;
	}

	/**
	 * Saves the count of cancelled requests. This is a separate step, so that an abort or a branch switch writes nothing.
	 */
	recordCancelled(): void {
		if (this.#cancelled > 0) this.#host.journal.append("cancelled", { requests: this.#cancelled });
		this.#cancelled = 0;
	}
}

async function readIdentity(connection: Connection, adapter: Adapter, vendorDomains: VendorDomains): Identification {
	const { route } = connection;
	if (!(await honoursFetch(connection))) {
		throw new Failure("local", `the extension that provides ${route.provider} ignores Pi's fetch option`);
	}
	const { request, payload } = await captureRequest(connection, PROBE_MESSAGES);
	const binding = { ...adapter.identify(request, route), endpoint: endpointOf(request.url) };
	const isVendor = isVendorUrl(vendorDomains, route.provider, request.url);
	return { identity: createIdentity(route, binding), isVendor, wireModel: payload.model };
}

/** A turn's headers hold what other extensions added and removed, but its credentials may have expired since. */
function withFreshCredentials(ofTurn: ProviderHeaders | undefined, fresh: ProviderHeaders): ProviderHeaders {
	const renewed = Object.entries(fresh).filter(([name]) => CREDENTIAL_HEADER.test(name) && ofTurn?.[name]);
	return ofTurn ? { ...ofTurn, ...Object.fromEntries(renewed) } : fresh;
}
