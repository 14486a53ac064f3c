import type { Adapter, CompactionRequest, Validation } from "../../contract.ts";
import { Failure } from "../../failure.ts";
import { findMismatch } from "../../identity/identity.ts";
import { lazy } from "../../lazy.ts";
import { withTypedPromptsOnly } from "../../protocols/responses-window.ts";
import { withOutputCapOfAtLeast } from "../../protocols/side-request.ts";
import type { StoredCheckpoint } from "../../storage/details.ts";
import { priced } from "../../usage.ts";
import { acceptsPayloadOf } from "../policy/compaction-model.ts";
import type { CheckpointPlan, Plan } from "../policy/plan.ts";
import type { Attempt } from "../provider/attempt.ts";
import { captureRequest } from "../provider/capture.ts";
import type { Connection } from "../provider/connection.ts";
import { textFailure } from "../provider/provider-failure.ts";
import type { RequestGroup } from "../provider/request-group.ts";
import type { Source, SourceRequest } from "./source.ts";
import { askedTokens, outputRoomAfter } from "./summary-room.ts";

const MAX_CHECKPOINT_MIB = 16;

// Loaded separately, so that without `npm install` only the checkpoint fails, and not the summary.
const http = lazy(() => import("../provider/http.ts"));

/** Some protocols yield readable text too. */
export type CheckpointReply = { checkpoint: StoredCheckpoint; summary: string | undefined };
type Accepted = Validation & { ok: true };
type PlanWithCheckpoint = Plan & CheckpointPlan;

/** Asks the provider for a checkpoint of the source request. */
export function makeCheckpoint(
	plan: PlanWithCheckpoint,
	source: Source,
	requests: RequestGroup,
): Promise<CheckpointReply> {
	const deadline = requests.startDeadline();
	return requests.race(requestCheckpoint(plan, source, requests, deadline), deadline);
}

async function requestCheckpoint(
	plan: PlanWithCheckpoint,
	source: Source,
	requests: RequestGroup,
	signal: AbortSignal,
): Promise<CheckpointReply> {
	const { adapter, instructions, maxTokens, density } = plan;
	const turn = await source.request;
	if (!turn) throw new Failure("local", "there is no request to compact");
	const connection = await connectForCheckpoint(plan, adapter, requests);
	const { model, route } = connection;
	const { identity, wireModel } = await requests.identify(connection, adapter);
	const outputCap = adapter.summary.kind === "own" ? outputRoomAfter({ ...plan, model }) : 0;
	const payload = {
		...withOutputCapOfAtLeast(turn.payload, outputCap),
		...(wireModel !== undefined && { model: wireModel }),
	};
	const ordinary = await captureRequest(connection, turn.messages, { onPayload: () => payload });
	const size = { tokens: askedTokens(model, plan.summaryTokens), isAwaited: plan.isAwaited };
	const built = adapter.buildRequest(ordinary.request, { instructions, route, summary: size });
	if (URL.parse(built.url)?.origin !== new URL(ordinary.request.url).origin) {
		throw new Failure("route", `adapter "${adapter.id}" aimed its request at another origin`);
	}

	const { post } = await http();
	const prompts = source.prompts();
	const sendOnce = async (request: CompactionRequest, attempt: Attempt): Promise<Accepted> => {
		attempt.body = request.body;
		const onStatus = (status: number): void => {
			attempt.status = status;
		};
		const reply = await post(request, { signal, compress: ordinary.isCompressed, adapter, onStatus });
		attempt.reply = reply;
		const validate = (retainedTokens: number): Validation =>
			rescaled(adapter.validateResponse({ request, reply, budget: { retainedTokens, prompts } }), density);
		const first = validate(plan.retainedTokens / density);
		attempt.usage = first.usage && priced(model, first.usage, plan.priceFactor);
		if (attempt.usage) requests.charge("native", model, attempt.usage);
		// A checkpoint that came out larger than expected may still fit without any retained text.
		const result = first.ok && first.tokens >= maxTokens ? validate(0) : first;
		if (!result.ok) throw textFailure(result.message, result.transient);
		return result;
	};
	const send = (request: CompactionRequest): Promise<Accepted> =>
		requests.send({ half: "native", form: adapter.id, connection }, (attempt) => sendOnce(request, attempt), signal);
	const { state, tokens, summary } = await send(built)
		.catch((error: unknown) => send(withoutOptionalFields(built, error)))
		.catch((error: unknown) => Promise.reject(isRefusal(turn, error) ? new Failure("refused", error.message) : error));

	// Saved as the JSON it will be after a restart, so that a live and a resumed session replay the same.
	const json = JSON.stringify(withTypedPromptsOnly(state ?? null, prompts));
	if (json.length > MAX_CHECKPOINT_MIB * 2 ** 20) {
		throw new Failure("route", `the checkpoint is larger than ${MAX_CHECKPOINT_MIB} MiB`);
	}
	const checkpoint = { protocol: adapter.id, identity, model: model.id, tokens, state: JSON.parse(json) };
	return { checkpoint, summary: summary?.trim() || undefined };
}

type Models = Pick<Plan, "model" | "compactionModel">;

/** `compactionModel` makes the checkpoint only if it can take the request and the session's model can read the result. */
export async function connectForCheckpoint(
	{ model, compactionModel }: Models,
	adapter: Adapter,
	requests: RequestGroup,
): Promise<Connection> {
	const own = await requests.connect(model);
	if (compactionModel.type === "declined" || !acceptsPayloadOf(compactionModel.model, model)) return own;
	const other = await requests.connect(compactionModel.model);
	if ("reason" in adapter.claims(other.route)) return own;
	const [issuer, session] = await Promise.all([requests.identify(other, adapter), requests.identify(own, adapter)]);
	return findMismatch(issuer.identity, session.identity) ? own : other;
}

/** Scales the estimated part of a checkpoint's size by the density. The part that the provider counted is exact. */
function rescaled(result: Validation, density: number): Validation {
	if (!result.ok) return result;
	const counted = result.summary ? 0 : Math.min(result.tokens, result.usage?.output ?? 0);
	return { ...result, tokens: Math.ceil(counted + (result.tokens - counted) * density) };
}

/** The request without its optional fields, for a retry. Rethrows the error unless it names one of them. */
function withoutOptionalFields(refused: CompactionRequest, error: unknown): CompactionRequest {
	const { optionalFields = [], ...request } = refused;
	const isNamed = (field: string): boolean =>
		error instanceof Failure && error.status === 400 && new RegExp(`['"\`]${field}['"\`]`).test(error.message);
	if (!optionalFields.some(isNamed)) throw error;
	const fields = Object.entries(request.body).filter(([field]) => !optionalFields.includes(field));
	return { ...request, body: Object.fromEntries(fields) };
}

/** Whether the provider refused the older checkpoint in the request. A 5xx is transient, whatever its text says. */
function isRefusal({ replayed }: SourceRequest, error: unknown): error is Failure {
	if (!(error instanceof Failure) || error.kind !== "route" || (error.status ?? 0) >= 500) return false;
	return replayed?.adapter.isRefusal(error.message) ?? false;
}
