import { factsIn } from "../emulator/model.ts";
import { REDACTORS } from "./other-extensions.ts";
import { chinese, filler, workTool } from "./work-tool.ts";

/** Pi's summariser reads only this much of a tool result. */
const READ_BY_SUMMARISER = 2000;

export const textOf = (entry) => (entry.type === "message" ? (JSON.stringify(entry.message.content) ?? "") : "");

/** Every fact that was said in these entries, in order, read from the raw messages and not from any compaction. */
export const factsOn = (entries) => factsIn(entries.map((entry) => ({ text: textOf(entry) })));

/** Words that stand only in the message with this fact. No summary keeps them, so they show where it is quoted. */
export const wordsOf = (fact) => `says ${fact.split("-")[1]} in so many words`;

/** The facts of the entries that a context edit on this branch has withdrawn. */
export function withdrawnOn(branch) {
	const targets = new Set(branch.filter(({ type }) => type === "context_edit").map(({ targetId }) => targetId));
	return new Set(factsOn(branch.filter(({ id }) => targets.has(id))));
}

const keyOf = ({ role, timestamp }) => `${role} ${timestamp}`;

export const REDACTOR_KINDS = {
	...REDACTORS,
	// It looks at no summary, so it does not clean up after a record that quotes a secret.
	messages: (api) =>
		api.on("context", ({ messages }) => ({
			messages: messages.map((message) =>
				["user", "toolResult"].includes(message.role)
					? JSON.parse(JSON.stringify(message).replace(/HIDDEN_\w+/g, "[redacted]"))
					: message,
			),
		})),
};

/** What a sequence has done so far. It is the same for the play on Pi alone and the play with the extension. */
export class Story {
	/** Its kind and its place in the load order, while one is installed. */
	redactor;
	hasRotatedKeys = false;
	isDense = false;
	hasBeenDense = false;
	settings = {};
	prunedFacts = new Set();
	#prunedKeys = new Set();
	#messages = 0;

	constructor({ isOnPiAlone, baseSettings }) {
		this.isOnPiAlone = isOnPiAlone;
		this.baseSettings = baseSettings;
	}

	/** A text that opens with a fact of its own. Every third one closes with a secret, and a tag that outlives it. */
	write(kind, length) {
		const number = String(++this.#messages).padStart(4, "0");
		const hasSecret = this.#messages % 3 === 0 && (kind === "NOTE" || length > 4 * READ_BY_SUMMARISER);
		const body = this.isDense ? chinese(length / 4) : filler(length);
		const fact = `${kind}-${number}`;
		return `${fact} ${wordsOf(fact)} ${body}${hasSecret ? ` HIDDEN_${kind}${number} closes ${number}` : ""}`;
	}

	prune(entries) {
		for (const { message } of entries) this.#prunedKeys.add(keyOf(message));
		for (const fact of factsOn(entries)) this.prunedFacts.add(fact);
	}

	get hasPruner() {
		return this.#prunedKeys.size > 0;
	}

	/** The other extensions, as options for a restart. */
	get neighbours() {
		const pruner = (api) =>
			api.on("context", ({ messages }) => ({
				messages: messages.filter((message) => !this.#prunedKeys.has(keyOf(message))),
			}));
		const lists = { before: this.hasPruner ? [pruner] : [], after: [] };
		if (this.redactor) lists[this.redactor.order].push(REDACTOR_KINDS[this.redactor.kind]);
		return lists;
	}

	get tool() {
		return workTool(undefined, (progress, text) => `${progress} ${this.write("RESULT", text.length)}`);
	}
}
