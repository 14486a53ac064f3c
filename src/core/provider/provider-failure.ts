import { Failure, type FailureKind } from "../../failure.ts";
import { isQuotaSpent, isRateLimit, isTransient } from "../../provider-errors.ts";

/** A provider that asks for a longer pause is not waited for: the summary is the quicker way on. */
const MAX_RETRY_AFTER_MS = 60_000;
/** A gateway reports a missing endpoint as a server error. */
const UNSUPPORTED = /not (supported|implemented)|does not support|unsupported/i;
const KINDS_BY_STATUS: Record<number, FailureKind> = { 401: "auth", 403: "auth", 408: "timeout", 504: "timeout" };

/** An error that came inside a reply, or through Pi. */
export function textFailure(message: string, mayPass = isTransient(message)): Failure {
	if (isQuotaSpent(message)) return new Failure("quota", message);
	return new Failure(isRateLimit(message) ? "rate-limit" : "route", message, { retryAfterMs: mayPass ? 0 : undefined });
}

export function httpFailure({ status, headers }: Response, text: string): Failure {
	const message = text ? `HTTP ${status}: ${text}` : `HTTP ${status}`;
	// A gateway that blocks the path answers with a page, where a provider that rejects a key answers with JSON.
	const kind = /^\s*</.test(text) ? "route" : (KINDS_BY_STATUS[status] ?? textFailure(message).kind);
	const mayPass = status === 408 || status === 429 || (status >= 500 && status !== 501 && !UNSUPPORTED.test(text));
	const pauseMs = retryAfterMs(headers.get("retry-after") ?? "0");
	const isRetried = mayPass && kind !== "quota" && pauseMs <= MAX_RETRY_AFTER_MS;
	return new Failure(kind, message, { status, retryAfterMs: isRetried ? pauseMs : undefined });
}

/** Whether a route whose turns work has said that it does not offer this at all. */
export function saysUnsupported({ status, message }: Failure): boolean {
	return status !== undefined && ([401, 403, 404, 405, 501].includes(status) || UNSUPPORTED.test(message));
}

function retryAfterMs(header: string): number {
	return (/^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()) || 0;
}
