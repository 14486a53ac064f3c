import {
	type AssistantMessage,
	fauxAssistantMessage,
	isContextOverflow,
	isRetryableAssistantError,
} from "@earendil-works/pi-ai";

function failedReply(errorMessage: string): AssistantMessage {
	return fauxAssistantMessage("", { stopReason: "error", errorMessage });
}

/** Whether Pi would retry a turn that failed with this message. */
export function isTransient(errorMessage: string): boolean {
	return isRetryableAssistantError(failedReply(errorMessage));
}

/** Whether Pi would read this message as saying that the request is too large. */
export function isOverflow(errorMessage: string): boolean {
	return isContextOverflow(failedReply(errorMessage));
}

/**
 * Pi's test for a spent quota is reached indirectly: it retries every 503, unless the text says that a quota is spent.
 */
export function isQuotaSpent(errorMessage: string): boolean {
	return !isTransient(`503 ${errorMessage}`);
}

export function isRateLimit(errorMessage: string): boolean {
	return (
		/\b429\b|rate.?limit|too many (concurrent )?requests|throttling/i.test(errorMessage) && !isQuotaSpent(errorMessage)
	);
}
