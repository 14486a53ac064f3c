import type { Item } from "./archive.ts";

/** What the user typed, a report of a failure, a command that was run, and what the model said in its own words. */
export type Kind = "prompt" | "error" | "command" | "reason";

/** A command that is piped into another succeeds whatever it prints, and a user pastes errors too. */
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

/** Those of the wanted kinds that an entry with this text is of. */
export function kindsOf(item: Item, text: string, wanted: Kind[]): Kind[] {
	return wanted.filter((kind) => IS_OF_KIND[kind](item, text));
}

/** Whether this is the half of a tool's use that names a file, while the other half has the file's text. */
export function onlyNamesFile({ message, origin, passage: { calls } }: Item): boolean {
	if (message.role === "toolResult")
		return !message.isError && WRITING_TOOLS.has(origin?.call.name ?? message.toolName);
	return calls.length > 0 && calls.every(({ name }) => LOOKING_TOOLS.has(name));
}
