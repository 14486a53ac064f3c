import type { ProviderResponse } from "@earendil-works/pi-ai";
import { Failure, type FailureKind } from "../../failure.ts";
import { isOverflow, isQuotaSpent, isRateLimit, isTransient } from "../../provider-errors.ts";

/** Some gateways report a missing endpoint as a server error, in these words. */
const UNSUPPORTED = /not (supported|implemented)|does not support|unsupported/i;
const KINDS_BY_STATUS: Record<number, FailureKind> = {
	401: "auth",
	403: "auth",
	408: "timeout",
	429: "rate-limit",
	504: "timeout",
};
/** Google names the pause in the body of its error. */
const RETRY_DELAY = /retryDelay\W+([\d.]+)s/;

/** A response's status and headers, in the form in which Pi reports them. */
export function headOf({ status, headers }: Response): ProviderResponse {
	return { status, headers: Object.fromEntries(headers) };
}

/** An error that came inside a reply, or with no reply at all. */
export function textFailure(message: string, mayPass = isTransient(message)): Failure {
	if (isQuotaSpent(message)) return new Failure("quota", message);
	return new Failure(isRateLimit(message) ? "rate-limit" : "route", message, { retryAfterMs: mayPass ? 0 : undefined });
}

/** An error that came with an HTTP status, which is more reliable than its text. */
export function httpFailure({ status, headers }: ProviderResponse, message: string): Failure {
	if (isQuotaSpent(message)) return new Failure("quota", message, { status });
	// A gateway that blocks the path answers with HTML, whereas a provider that rejects a key answers with JSON.
	const isBlocked = status !== 429 && /^[^{<]{0,40}</.test(message);
	const kind = isBlocked ? "route" : (KINDS_BY_STATUS[status] ?? textFailure(message).kind);
	const isOutage = status >= 500 && status !== 501 && !UNSUPPORTED.test(message) && !isOverflow(message);
	const mayPass = status === 408 || status === 429 || isOutage;
	return new Failure(kind, message, { status, retryAfterMs: mayPass ? pauseAskedFor(headers, message) : undefined });
}

/** Whether an error says that the route has no native compaction. It assumes that ordinary turns work there. */
export function saysUnsupported({ status, message }: Failure): boolean {
	return status !== undefined && ([401, 403, 404, 405, 501].includes(status) || UNSUPPORTED.test(message));
}

function pauseAskedFor(headers: ProviderResponse["headers"], message: string): number {
	const value = headers["retry-after"] ?? RETRY_DELAY.exec(message)?.[1] ?? "0";
	const pauseMs = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
	return Math.max(0, Number(headers["retry-after-ms"]) || pauseMs || 0);
}
