import { setImmediate } from "node:timers/promises";
import { Type } from "typebox";

export function filler(length) {
	return "".padEnd(length, "the quick brown fox jumps over the lazy dog. ");
}

/** Text that takes a token a character, four times what Pi estimates. */
export function chinese(length) {
	return "".padEnd(length, "敏捷的棕色狐狸跳过了那只懒狗");
}

/** The tool that the scripted model calls in a loop. Each result ends in a fact, past what Pi's summariser reads. */
export function workTool(sizeOf = (size) => size, format = undefined) {
	return (pi) =>
		pi.registerTool({
			name: "work",
			label: "work",
			description: "Does one step of the work.",
			parameters: Type.Object({ step: Type.Number(), of: Type.Number(), size: Type.Number() }),
			async execute(_id, { step, of, size }) {
				// As a real tool does, it lets whatever the reply has set off run first.
				await setImmediate();
				await setImmediate();
				const [progress, body] = [`[step ${step} of ${of} size ${size}]`, filler(sizeOf(size))];
				const text = format?.(progress, body) ?? `${progress} ${body} PAGE-${step}of${of}`;
				return { content: [{ type: "text", text }], details: {} };
			},
		});
}

export default workTool();
