import type { Item } from "./archive.ts";

/** What the user typed, a report of a failure, a command that was run, and what the model said in its own words. */
export type Kind = "prompt" | "error" | "command" | "reason";

/** An error shows in the text too: a piped command reports success whatever it prints, and users paste errors. */
const PRINTED_ERROR = /(?:[Ee]rror|fatal|panic|Exception):|\b(?:FAIL|ERROR)/;
const SHELLS = new Set(["bash", "powershell"]);
const LOOKING_TOOLS = new Set(["read", "grep", "find", "ls"]);
const WRITING_TOOLS = new Set(["edit", "write"]);

const IS_OF_KIND: Record<Kind, (item: Item, text: string) => boolean> = {
	prompt: ({ message }) => message.role === "user",
	error: ({ message }, text) =>
		(message.role === "toolResult" && message.isError) ||
		(message.role === "bashExecution" && Boolean(message.exitCode)) ||
		(message.role !== "assistant" && PRINTED_ERROR.test(text)),
	command: ({ message, passage }) =>
		message.role === "bashExecution" || passage.calls.some(({ name }) => SHELLS.has(name)),
	reason: ({ message }) => message.role === "assistant" && message.content.some(({ type }) => type === "text"),
};

/** The wanted kinds that an entry belongs to. */
export function kindsOf(item: Item, text: string, wanted: Kind[]): Kind[] {
	return wanted.filter((kind) => IS_OF_KIND[kind](item, text));
}

/**
 * Whether this call or result only names a file, while its counterpart has the text: a read's call, a write's result.
 */
export function onlyNamesFile({ message, origin, passage: { calls } }: Item): boolean {
	if (message.role === "toolResult")
		return !message.isError && WRITING_TOOLS.has(origin?.call.name ?? message.toolName);
	return calls.length > 0 && calls.every(({ name }) => LOOKING_TOOLS.has(name));
}
