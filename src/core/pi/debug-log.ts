import { appendFileSync } from "node:fs";
import { describe } from "../../failure.ts";

const VARIABLE = "PI_PROVIDER_COMPACTION_DEBUG";

/** Appends one line of JSON. Its fields must hold no secret and no text of the conversation. */
export type DebugLog = (event: string, fields: object) => void;

/** A log in the file that the user has named, if any. It stops at the first write that fails. */
export function openDebugLog(report: (problem: string) => void): DebugLog {
	let path = process.env[VARIABLE];
	return (event, fields) => {
		if (!path) return;
		try {
			appendFileSync(path, `${JSON.stringify({ time: new Date(), event, ...fields })}\n`, { mode: 0o600 });
		} catch (error) {
			path = undefined;
			report(`The log that ${VARIABLE} names cannot be written, so it is off: ${describe(error)}.`);
		}
	};
}
