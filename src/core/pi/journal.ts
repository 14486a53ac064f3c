import { closeSync, openSync, readSync, statSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Notes, noteType } from "../../storage/notes.ts";
import { actsOn } from "./internals.ts";

type Spending = Parameters<ExtensionAPI["appendUsage"]>[0];

/** An entry's line in the file can be a little longer than the entry is when serialised again. */
const SPARE_BYTES = 1024;

/**
 * The only way that this extension appends to the session file. Pi resumes at the file's last entry, so a write is held
 * back while it would move that point: when the user is looking at an earlier entry, or another process has added later
 * ones.
 */
export class Journal {
	readonly #pi: ExtensionAPI;
	readonly #ctx: ExtensionContext;
	readonly #waiting: (() => void)[] = [];

	constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
		this.#pi = pi;
		this.#ctx = ctx;
	}

	/** Whether an entry would be written at once. */
	get isOpen(): boolean {
		return actsOn(this.#pi, this.#ctx) && (!this.#ctx.isIdle() || endsAtLeaf(this.#ctx.sessionManager));
	}

	append<Kind extends keyof Notes>(kind: Kind, data: Notes[Kind]): void {
		this.#write(() => this.#pi.appendEntry(noteType(kind), data));
	}

	appendUsage(spending: Spending): void {
		this.#write(() => this.#pi.appendUsage(spending));
	}

	/** Writes what was held back. Call it when the user has chosen to work on this branch. */
	flush(): void {
		for (const write of this.#waiting.splice(0)) write();
	}

	#write(write: () => void): void {
		this.#waiting.push(write);
		if (this.isOpen) this.flush();
	}
}

function endsAtLeaf(manager: ExtensionContext["sessionManager"]): boolean {
	const [path, leaf] = [manager.getSessionFile(), manager.getLeafEntry()];
	const size = path && statSync(path, { throwIfNoEntry: false })?.size;
	if (!size) return true;
	if (!leaf) return false;

	const ending = Buffer.alloc(Math.min(size, Buffer.byteLength(JSON.stringify(leaf)) + SPARE_BYTES));
	const file = openSync(path, "r");
	try {
		readSync(file, ending, { position: size - ending.length });
	} finally {
		closeSync(file);
	}
	const text = ending.toString().trimEnd();
	return text.includes(`"id":"${leaf.id}"`, text.lastIndexOf("\n"));
}
