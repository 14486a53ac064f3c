import { appendFileSync } from "node:fs";
import { describe } from "../../failure.ts";

const VARIABLE = "PI_PROVIDER_COMPACTION_DEBUG";

/** Appends one line of JSON. Its fields are worked out only if the log is on, and must hold no secret or conversation. */
export type DebugLog = (event: string, fields: () => object) => void;

/** A log in the file that the user has named, if any. It stops at the first write that fails. */
export function openDebugLog(report: (problem: string) => void): DebugLog {
	let path = process.env[VARIABLE];
	return (event, fields) => {
		if (!path) return;
		try {
			appendFileSync(path, `${JSON.stringify({ time: new Date(), event, ...fields() })}\n`, { mode: 0o600 });
		} catch (error) {
			path = undefined;
			report(`The log that ${VARIABLE} names cannot be written, so it is off: ${describe(error)}.`);
		}
	};
}
