import type { Usage } from "@earendil-works/pi-ai";
import type { Reply } from "../../contract.ts";
import { describe, Failure, kindOf } from "../../failure.ts";
import type { DebugLog } from "../pi/debug-log.ts";
import type { Connection } from "./connection.ts";
import { loggableText, shapeOf } from "./loggable.ts";

/** Which of a compaction's two products a request is for: the checkpoint (native) or the summary (portable). */
export type Half = "native" | "portable";

/** What one request is for, and where it goes. */
export interface Target {
	half: Half;
	connection: Connection;
	/** The protocol of a native request, or else the form in which the conversation is sent. */
	form: string;
}

/** What the debug log says about one attempt at a request. The function that sends it fills this in. */
export interface Attempt {
	/** Pi's context, if there is one. It is never logged, and only tells which words to remove from an error. */
	context?: unknown;
	body?: unknown;
	status?: number;
	usage?: Usage;
	stopReason?: string;
	reply?: Reply;
}

export type Send<Result> = (attempt: Attempt) => Promise<Result>;

let lastId = 0;

/** Logs an attempt when it starts, so that a hung one shows too, and again with its outcome. */
export async function logAttempt<Result>(
	log: DebugLog,
	{ half, form, connection: { model, secrets }, number, signal }: Target & { number: number; signal: AbortSignal },
	send: Send<Result>,
): Promise<Result> {
	const attempt: Attempt = {};
	const start = Date.now();
	// A Bedrock model may be named by an ARN, which holds the account.
	const request = {
		id: ++lastId,
		half,
		form,
		model: model.id.replace(/^arn:.*\//, ""),
		api: model.api,
		attempt: number,
	};
	const response = (outcome: string): object => {
		const { body, status, usage, stopReason } = attempt;
		const bytes = body === undefined ? undefined : Buffer.byteLength(JSON.stringify(body));
		return { ...request, outcome, bytes, status, ms: Date.now() - start, usage, stopReason };
	};

	log("request", () => request);
	try {
		const result = await send(attempt);
		log("response", () => response("ok"));
		return result;
	} catch (thrown) {
		const error: unknown = signal.aborted ? signal.reason : thrown;
		log("response", () => ({
			...response(signal.aborted && !(error instanceof Failure) ? "cancelled" : kindOf(error)),
			error: loggableText(describe(error, secrets), [attempt.body, attempt.context], model.baseUrl),
			retryAfterMs: error instanceof Failure ? error.retryAfterMs : undefined,
			shape: attempt.reply && shapeOf(attempt.reply),
		}));
		throw thrown;
	}
}
