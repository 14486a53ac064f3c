import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import { digest } from "../identity/identity.ts";

const FILE_NAME = "pi-provider-compaction-routes.json";
const WEEK_MS = 7 * 24 * 60 * 60_000;
const YEAR_MS = 52 * WEEK_MS;

/** A failure is forgotten after a week, so that a route gets another chance. */
const LIFETIMES_MS = {
	/** 1 if native compaction has succeeded on the route. */
	worked: YEAR_MS,
	/** The HTTP status with which a route that never worked turned it down. */
	unsupported: WEEK_MS,
	/** How many checkpoints in a row the route has refused. */
	refusals: WEEK_MS,
	/** 1 if a summary that should have read the prompt cache did not. */
	uncached: WEEK_MS,
	/** For another extension's path: 1 if it answered Pi's last request to compact, and 0 if it only listened. */
	compacts: YEAR_MS,
};
const File = Type.Record(Type.String(), Type.Object({ value: Type.Number(), at: Type.Number() }));

type Fact = keyof typeof LIFETIMES_MS;
type File = Static<typeof File>;

/** Facts about routes that outlast the process. The file holds only digests and numbers, and so no secret. */
export class RouteMemory {
	readonly #path = join(getAgentDir(), FILE_NAME);
	#facts = this.#read();

	get(subject: string, fact: Fact): number | undefined {
		const known = this.#facts[keyOf(subject, fact)];
		return known && Math.abs(Date.now() - known.at) < LIFETIMES_MS[fact] ? known.value : undefined;
	}

	/** `undefined` forgets the fact. */
	set(subject: string, fact: Fact, value: number | undefined): void {
		if (this.get(subject, fact) === value) return;
		const key = keyOf(subject, fact);
		// Read again, since another Pi may have written meanwhile.
		const { [key]: _old, ...others } = { ...this.#facts, ...this.#read() };
		this.#facts = value === undefined ? others : { ...others, [key]: { value, at: Date.now() } };
		try {
			writeFileSync(this.#path, JSON.stringify(this.#facts));
		} catch {
			// If the file cannot be written, the facts last only as long as this process.
		}
	}

	#read(): File {
		try {
			const file: unknown = JSON.parse(readFileSync(this.#path, "utf8"));
			return Value.Check(File, file) ? file : {};
		} catch {
			return {};
		}
	}
}

function keyOf(subject: string, fact: Fact): string {
	return `${fact} ${digest(subject)}`;
}
