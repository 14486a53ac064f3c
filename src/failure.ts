/**
 * `route`: the route itself does not work. No other kind means that. `deadline`: our own timer ran out. `timeout`: the
 * network's did. `local`: we decided not to send the request. `refused`: the provider rejected an older checkpoint in
 * it.
 */
export type FailureKind = "auth" | "deadline" | "timeout" | "rate-limit" | "quota" | "refused" | "local" | "route";

/** Why a summary or a checkpoint failed. It never holds the request, which contains the user's conversation. */
export class Failure extends Error {
	override readonly name = "Failure";
	readonly kind: FailureKind;
	readonly status?: number;
	/** Set if the same request may succeed after at least this pause. */
	readonly retryAfterMs?: number;

	constructor(kind: FailureKind, message: string, facts?: Pick<Failure, "status" | "retryAfterMs">) {
		super(message);
		this.kind = kind;
		Object.assign(this, facts);
	}
}

export function kindOf(error: unknown): FailureKind {
	return error instanceof Failure ? error.kind : "route";
}

/** Whether the same request may succeed later, as after a rate limit or an outage. */
export function mayPass(error: unknown): error is Failure & { retryAfterMs: number } {
	return error instanceof Failure && error.retryAfterMs !== undefined;
}

/** How providers' keys and tokens begin. This catches a key that is quoted only in part, or a gateway's own key. */
const CREDENTIAL_SHAPES = /\b(sk-|eyJ|gh[opsu]_|xai-)[\w.*-]{8,}|\bBearer \S+/g;
const MAX_REASON_LENGTH = 240;
/** Longer than any secret, so cutting here cannot leave part of one within the length that is shown. */
const MAX_SCANNED_LENGTH = 32_768;

/** One short line about an error, fit to be shown or saved. Providers like to quote the key that they reject. */
export function describe(error: unknown, secrets: Iterable<string> = []): string {
	let text = (error instanceof Error ? error.message : String(error)).slice(0, MAX_SCANNED_LENGTH);
	for (const secret of [...secrets].sort((first, second) => second.length - first.length)) {
		text = text.replaceAll(secret, "[hidden]");
	}
	text = text
		.replace(CREDENTIAL_SHAPES, "[hidden]")
		.replace(/<(!doctype|html|head|body)\b.*/is, "(an HTML page)")
		.replace(/\s+/g, " ")
		.replace(/\.? ?$/, "")
		.trim();
	return text.length > MAX_REASON_LENGTH ? `${text.slice(0, MAX_REASON_LENGTH).toWellFormed()}…` : text;
}
