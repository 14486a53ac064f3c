import type { InputEvent } from "@earendil-works/pi-coding-agent";

/**
 * Tracks who sent each input. Pi does not say which message an input becomes: it may be queued, expanded, rewritten or
 * swallowed.
 */
export class PendingInputs {
	#inputs: Pick<InputEvent, "text" | "source">[] = [];

	add({ text, source, streamingBehavior }: InputEvent): void {
		// When an input starts a run, Pi's queues are empty, so whatever is left here was swallowed or taken back.
		if (!streamingBehavior) this.#inputs = [];
		this.#inputs.push({ text, source });
	}

	/** Whether an extension sent the message that has just arrived. In doubt, the user typed it. */
	takeIsInjected(text: string): boolean {
		const isInjected = ({ source }: Pick<InputEvent, "source">): boolean => source === "extension";
		// Pi appends a hint for each image that it resized.
		const match = this.#inputs.findIndex((input) => `${text}\n\n`.startsWith(`${input.text}\n\n`));
		if (match < 0 && !this.#inputs.every(isInjected)) return false;
		return this.#inputs.splice(Math.max(0, match), 1).some(isInjected);
	}
}
