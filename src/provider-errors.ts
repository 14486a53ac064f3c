import { fauxAssistantMessage, isRetryableAssistantError } from "@earendil-works/pi-ai";

/** Whether Pi would send a turn again after an error in these words. */
export function isTransient(errorMessage: string): boolean {
	return isRetryableAssistantError(fauxAssistantMessage("", { stopReason: "error", errorMessage }));
}

/** Pi retries every 503, unless the text says that a quota is spent. */
export function isQuotaSpent(errorMessage: string): boolean {
	return !isTransient(`503 ${errorMessage}`);
}

export function isRateLimit(errorMessage: string): boolean {
	return (
		/\b429\b|rate.?limit|too many (concurrent )?requests|throttling/i.test(errorMessage) && !isQuotaSpent(errorMessage)
	);
}
