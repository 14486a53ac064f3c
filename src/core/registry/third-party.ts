import { createContext, Script } from "node:vm";
import { type TSchema, Type } from "typebox";
import { Value } from "typebox/value";
import { type Adapter, CONTRACT_VERSION, type Route, type SummarySupport } from "../../contract.ts";

const CALL_TIMEOUT_MS = 2000;

const Method = Type.Function([], Type.Unknown());
const Shape = Type.Object({
	id: Type.String({ pattern: "^(?!(auto|none|summary)$)[a-z0-9][a-z0-9._-]{0,63}$" }),
	apis: Type.Array(Type.String(), { minItems: 1 }),
	claims: Method,
	reads: Type.Optional(Method),
	isFinalEvent: Type.Optional(Method),
	identify: Method,
	buildRequest: Method,
	validateResponse: Method,
	projectReplay: Method,
	isRefusal: Method,
	summary: Type.Union([
		Type.Object({ kind: Type.Enum(["own", "none"]) }),
		Type.Object({ kind: Type.Literal("append"), append: Method, cacheLifetimeMs: Type.Optional(Method) }),
	]),
});
const NEEDED = {
	id: 'a name in lower case, other than "auto", "none" and "summary"',
	apis: "a list of Pi API names",
	summary: '{ kind: "own" }, { kind: "none" } or { kind: "append", append }',
};

const Payload = Type.Record(Type.String(), Type.Unknown(), { minProperties: 1 });
const Count = Type.Number({ minimum: 0 });
const Usage = Type.Optional(Type.Object({ input: Count, output: Count, cacheRead: Count, cacheWrite: Count }));
const RESULTS = {
	claims: Type.Union([Type.Object({ priority: Count }), Type.Object({ reason: Type.String() })]),
	identify: Type.Record(Type.String(), Type.Union([Type.String(), Type.Undefined()])),
	buildRequest: Type.Object({ url: Type.String(), headers: Type.Record(Type.String(), Type.String()), body: Payload }),
	validateResponse: Type.Union([
		Type.Object({
			ok: Type.Literal(true),
			state: Type.Unknown(),
			tokens: Count,
			summary: Type.Optional(Type.String()),
			usage: Usage,
		}),
		Type.Object({ ok: Type.Literal(false), message: Type.String(), usage: Usage }),
	]),
	projectReplay: Type.Union([Payload, Type.Undefined()]),
	isRefusal: Type.Boolean(),
	reads: Type.Boolean(),
	isFinalEvent: Type.Boolean(),
	append: Payload,
	cacheLifetimeMs: Type.Union([Count, Type.Undefined()]),
} satisfies Record<string, TSchema>;

/** Checks another package's adapter and returns one that can neither change its input, hang, nor return nonsense. */
export function admit(candidate: unknown, takenIds: readonly string[]): Adapter {
	const adapter = checkShape(candidate);
	if (takenIds.includes(adapter.id)) throw new Error(`the id "${adapter.id}" is already in use`);

	const guard = <Args extends unknown[], Result>(name: keyof typeof RESULTS, method: (...args: Args) => Result) => {
		return (...args: Args): Result => {
			const copies = structuredClone(args);
			const result = callWithTimeout(() => method(...copies));
			if (result instanceof Promise) result.catch(() => undefined);
			if (result instanceof Promise || !Value.Check(RESULTS[name], result)) {
				throw new Error(`${name} of adapter "${adapter.id}" returned something that the contract does not allow`);
			}
			return structuredClone(result);
		};
	};
	const claims = guard("claims", adapter.claims.bind(adapter));
	const isRefusal = guard("isRefusal", adapter.isRefusal.bind(adapter));
	const reads = guard("reads", (route: Route) => adapter.reads?.(route) ?? false);
	const lifetime = guard("cacheLifetimeMs", (route: Route) =>
		adapter.summary.kind === "append" ? adapter.summary.cacheLifetimeMs?.(route) : undefined,
	);
	const guardSummary = (summary: SummarySupport): SummarySupport =>
		summary.kind === "append"
			? {
					kind: "append",
					append: guard("append", summary.append.bind(summary)),
					cacheLifetimeMs: (route) => orElse(() => lifetime(route), undefined),
				}
			: { kind: summary.kind };

	return {
		contract: CONTRACT_VERSION,
		id: adapter.id,
		apis: [...adapter.apis],
		claims: (route) => orElse(() => claims(route), { reason: `adapter "${adapter.id}" failed to claim the route` }),
		reads: (route) => orElse(() => reads(route), false),
		...(adapter.isFinalEvent && { isFinalEvent: guard("isFinalEvent", adapter.isFinalEvent.bind(adapter)) }),
		identify: guard("identify", adapter.identify.bind(adapter)),
		buildRequest: guard("buildRequest", adapter.buildRequest.bind(adapter)),
		validateResponse: guard("validateResponse", adapter.validateResponse.bind(adapter)),
		projectReplay: guard("projectReplay", adapter.projectReplay.bind(adapter)),
		// Giving up a checkpoint costs less than resending one that is refused for ever.
		isRefusal: (text) => orElse(() => isRefusal(text), true),
		summary: guardSummary(adapter.summary),
	};
}

function checkShape(candidate: unknown): Adapter {
	if (typeof candidate !== "object" || candidate === null) throw new Error("it is not an object");
	const name = "id" in candidate && typeof candidate.id === "string" ? `"${candidate.id}"` : "one without an id";
	const version = "contract" in candidate ? candidate.contract : undefined;
	if (version !== CONTRACT_VERSION) {
		throw new Error(
			`${name} is written for contract ${String(version)}, and this release has contract ${CONTRACT_VERSION}`,
		);
	}
	for (const [member, schema] of Object.entries(Shape.properties)) {
		const value: unknown = Reflect.get(candidate, member);
		if (value === undefined ? Type.IsOptional(schema) : Value.Check(schema, value)) continue;
		throw new Error(`${name} needs "${member}" to be ${Reflect.get(NEEDED, member) ?? "a function"}`);
	}
	return candidate as Adapter;
}

const sandbox = createContext({});
const invoke = new Script("call()");

/** Only a script's timeout can interrupt a synchronous loop. */
function callWithTimeout<Result>(call: () => Result): Result {
	sandbox.call = call;
	try {
		return invoke.runInContext(sandbox, { timeout: CALL_TIMEOUT_MS });
	} finally {
		sandbox.call = undefined;
	}
}

function orElse<Result>(call: () => Result, fallback: Result): Result {
	try {
		return call();
	} catch {
		return fallback;
	}
}
