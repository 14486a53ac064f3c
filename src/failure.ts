/**
 * Only `route` says that the route itself does not work. `deadline` is our own timer and `timeout` the network's.
 * `local` is a decision of ours, and `refused` is about an older checkpoint in the request.
 */
export type FailureKind = "auth" | "deadline" | "timeout" | "rate-limit" | "quota" | "refused" | "local" | "route";

/** Why one half of a compaction failed. It never holds a request, which would be the user's conversation. */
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

/** How providers' keys and tokens begin. These catch one that is quoted in part, or that is a gateway's and not ours. */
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
