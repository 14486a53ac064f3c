import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type Notes, noteType } from "../../storage/notes.ts";

type Spending = Parameters<ExtensionAPI["appendUsage"]>[0];

/** The one way in which this extension appends to the session file. */
export class Journal {
	readonly #pi: ExtensionAPI;

	constructor(pi: ExtensionAPI) {
		this.#pi = pi;
	}

	append<Kind extends keyof Notes>(kind: Kind, data: Notes[Kind]): void {
		this.#pi.appendEntry(noteType(kind), data);
	}

	appendUsage(spending: Spending): void {
		this.#pi.appendUsage(spending);
	}
}
