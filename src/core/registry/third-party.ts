import { createContext, Script } from "node:vm";
import { Type } from "typebox";
import { Value } from "typebox/value";
import { type Adapter, CONTRACT_VERSION } from "../../contract.ts";
import { isObject } from "../../strings.ts";

const CALL_TIMEOUT_MS = 2000;

const Method = Type.Function([], Type.Unknown());
const Payload = Type.Record(Type.String(), Type.Unknown(), { minProperties: 1 });
const Count = Type.Number({ minimum: 0 });
const usage = Type.Optional(Type.Object({ input: Count, output: Count, cacheRead: Count, cacheWrite: Count }));
const summary = Type.Optional(Type.String());

/** What each method may return. */
const REQUIRED_METHODS = {
	claims: Type.Union([Type.Object({ priority: Count }), Type.Object({ reason: Type.String() })]),
	identify: Type.Record(Type.String(), Type.Union([Type.String(), Type.Undefined()])),
	buildRequest: Type.Object({ url: Type.String(), headers: Type.Record(Type.String(), Type.String()), body: Payload }),
	validateResponse: Type.Union([
		Type.Object({ ok: Type.Literal(true), state: Type.Unknown(), tokens: Count, summary, usage }),
		Type.Object({ ok: Type.Literal(false), message: Type.String(), usage }),
	]),
	projectReplay: Type.Union([Payload, Type.Undefined()]),
	isRefusal: Type.Boolean(),
};
const OPTIONAL_METHODS = { reads: Type.Boolean(), isFinalEvent: Type.Boolean() };
const SUMMARY_METHODS = { append: Payload, cacheLifetimeMs: Type.Union([Count, Type.Undefined()]) };

const Id = Type.String({ pattern: "^(?!(auto|none|summary)$)[a-z0-9][a-z0-9._-]{0,63}$" });
const Summary = Type.Union([
	Type.Object({ kind: Type.Enum(["own", "none"]) }),
	Type.Object({ kind: Type.Literal("append"), append: Method, cacheLifetimeMs: Type.Optional(Method) }),
]);
const MEMBERS = [
	["id", Id, 'a name in lower case, other than "auto", "none" and "summary"'],
	["apis", Type.Array(Type.String(), { minItems: 1 }), "a list of Pi API names"],
	...Object.keys(REQUIRED_METHODS).map((name) => [name, Method, "a function"] as const),
	...Object.keys(OPTIONAL_METHODS).map((name) => [name, Type.Union([Method, Type.Undefined()]), "a function"] as const),
	["summary", Summary, '{ kind: "own" }, { kind: "none" } or { kind: "append", append }'],
] as const;

/**
 * Checks another package's adapter, and wraps it so that it cannot change its input, hang or return an invalid value.
 */
export function admit(candidate: unknown, takenIds: readonly string[]): Adapter {
	checkShape(candidate);
	const { contract, id, apis, summary } = candidate;
	if (takenIds.includes(id)) throw new Error(`the id "${id}" is already in use`);
	const methods = guard(id, candidate, { ...REQUIRED_METHODS, ...OPTIONAL_METHODS });
	const support = Object.assign(guard(id, summary, SUMMARY_METHODS), { kind: summary.kind });
	return { ...methods, contract, id, apis: [...apis], summary: support };
}

function checkShape(candidate: unknown): asserts candidate is Adapter {
	if (!isObject(candidate)) throw new Error("it is not an object");
	const name = typeof candidate.id === "string" ? `"${candidate.id}"` : "one without an id";
	const versions = `contract ${String(candidate.contract)}, and this release has contract ${CONTRACT_VERSION}`;
	if (candidate.contract !== CONTRACT_VERSION) throw new Error(`${name} is written for ${versions}`);
	for (const [member, schema, needed] of MEMBERS) {
		if (!Value.Check(schema, candidate[member])) throw new Error(`${name} needs "${member}" to be ${needed}`);
	}
}

/** A copy of `target` whose methods get copied arguments and a time limit, and have their results checked. */
function guard<Target extends object>(id: string, target: Target, results: Record<string, Type.TSchema>): Target {
	// What a method that fails is taken to return. `isRefusal` is true, since giving up a checkpoint costs less than
	// resending a refused one for ever.
	const harmless = { isRefusal: true, reads: false, cacheLifetimeMs: undefined };
	const fallbacks = { ...harmless, claims: { reason: `adapter "${id}" failed to claim the route` } };
	const methods = Object.entries(results).flatMap(([name, schema]) => {
		const method: unknown = Reflect.get(target, name);
		if (typeof method !== "function") return [];
		const call = (...args: unknown[]): unknown => {
			try {
				const result = callWithTimeout(method.bind(target, ...structuredClone(args)));
				if (result instanceof Promise) result.catch(() => undefined);
				else if (Value.Check(schema, result)) return structuredClone(result);
				throw new Error(`${name} of adapter "${id}" returned something that the contract does not allow`);
			} catch (error) {
				if (!(name in fallbacks)) throw error;
				return Reflect.get(fallbacks, name);
			}
		};
		return [[name, call]];
	});
	return { ...target, ...Object.fromEntries(methods) };
}

const sandbox = createContext({});
const invoke = new Script("call()");

/** Runs the call inside a `vm` script, because only a script's timeout can interrupt a synchronous loop. */
function callWithTimeout(call: () => unknown): unknown {
	try {
		return invoke.runInContext(Object.assign(sandbox, { call }), { timeout: CALL_TIMEOUT_MS });
	} finally {
		sandbox.call = undefined;
	}
}
