import { calculateCost, type Usage } from "@earendil-works/pi-ai";
import type { Adapter, Budget, CompactionRequest, TokenUsage } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import type { PiModel } from "../../identity/route.ts";
import { lazy } from "../../lazy.ts";
import type { StoredCheckpoint } from "../../storage/details.ts";
import { captureRequest, probe } from "../transport/capture.ts";
import type { Connection } from "../transport/connection.ts";
import type { Work } from "../transport/work.ts";
import type { Source } from "./source.ts";

const MAX_CHECKPOINT_MIB = 16;

// Loaded apart from the rest, so that a missing `npm install` costs the checkpoint and not the summary.
const http = lazy(() => import("../transport/http.ts"));

export interface NativeOrder {
	adapter: Adapter;
	source: Source;
	budget: Budget;
	maxTokens?: number;
	instructions?: string | undefined;
	/** What the turns cost relative to list prices. A service tier changes it. */
	priceFactor?: number;
}

export interface Native {
	checkpoint: StoredCheckpoint;
	/** The readable text, from a protocol that yields it. */
	summary: string | undefined;
}

/** Asks the provider for a checkpoint of the source request. */
export async function makeCheckpoint(work: Work, connection: Connection, order: NativeOrder): Promise<Native> {
	const { adapter, source, budget, instructions, maxTokens = Number.POSITIVE_INFINITY, priceFactor = 1 } = order;
	const { model } = connection;
	const { identity, wireModel } = await probe(work.session, connection, adapter);
	const { request: ordinary } = await captureRequest(connection, source.messages, () => ({
		...source.payload,
		...(wireModel !== undefined && { model: wireModel }),
	}));
	const built = adapter.buildRequest(ordinary, { instructions });
	if (URL.parse(built.url)?.origin !== new URL(ordinary.url).origin) {
		throw new Failure("route", `adapter "${adapter.id}" aimed its request at another origin`);
	}

	const { send } = await http();
	const attempt = (request: CompactionRequest): ReturnType<typeof send> =>
		send(work, request, (reply) => {
			const result = adapter.validateResponse({ request, reply, budget });
			if (result.usage) work.charge("native", model, priced(model, result.usage, priceFactor));
			// A checkpoint that came out larger than expected may still fit without any retained text.
			const isTooLarge = result.ok && result.tokens >= maxTokens;
			return isTooLarge
				? adapter.validateResponse({ request, reply, budget: { ...budget, retainedTokens: 0 } })
				: result;
		});
	const { state, tokens, summary } = await attempt(built)
		.catch((error: unknown) => attempt(withoutOptionalFields(built, error)))
		.catch((error: unknown) => {
			throw isRefusal(source, error) ? new Failure("refused", error.message) : error;
		});

	// Saved as the JSON it will be after a restart, so that a live and a resumed session replay the same.
	const json = JSON.stringify(state ?? null);
	if (json.length > MAX_CHECKPOINT_MIB * 2 ** 20) {
		throw new Failure("route", `the checkpoint is larger than ${MAX_CHECKPOINT_MIB} MiB`);
	}
	const checkpoint = { protocol: adapter.id, identity, model: model.id, tokens, state: JSON.parse(json) };
	return { checkpoint, summary: summary?.trim() || undefined };
}

/** Rethrows the error unless it is about one of the optional fields. */
function withoutOptionalFields(
	{ optionalFields = [], ...request }: CompactionRequest,
	error: unknown,
): CompactionRequest {
	const isNamed = (field: string): boolean =>
		error instanceof Failure && error.status === 400 && new RegExp(`['"\`]${field}['"\`]`).test(error.message);
	if (!optionalFields.some(isNamed)) throw error;
	const fields = Object.entries(request.body).filter(([field]) => !optionalFields.includes(field));
	return { ...request, body: Object.fromEntries(fields) };
}

/** The status comes first: a 5xx is transient whatever its text says. */
function isRefusal({ replayedBy }: Source, error: unknown): error is Failure {
	if (!(error instanceof Failure) || error.kind !== "route" || (error.status ?? 0) >= 500) return false;
	return replayedBy?.isRefusal(error.message) ?? false;
}

export function priced(model: PiModel, tokens: TokenUsage, factor = 1): Usage {
	const { input, output, cacheRead, cacheWrite, cacheWrite1h } = tokens;
	const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
	const totalTokens = input + output + cacheRead + cacheWrite;
	const usage: Usage = {
		input,
		output,
		cacheRead,
		cacheWrite,
		...(cacheWrite1h && { cacheWrite1h }),
		totalTokens,
		cost,
	};
	calculateCost(model, usage);
	for (const part of ["input", "output", "cacheRead", "cacheWrite", "total"] as const) cost[part] *= factor;
	return usage;
}
