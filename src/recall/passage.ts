import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ImageContent, ToolCall } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { excerpt } from "../clip.ts";
import { RECALL_TOOL } from "../core/compaction/record-markup.ts";
import { isFinishedReply } from "../storage/branch.ts";

const HEADING_BYTES = 160;
const OPENING_LENGTH = 300;

/** What the model could see of a message. */
export interface Passage {
	/** The text, in pieces that are the session's own strings, so that keeping them copies nothing. */
	pieces: string[];
	/** Each image, with the position of its "[image]" placeholder in the text. */
	images: { at: number; image: ImageContent }[];
	calls: Call[];
}

export interface Call {
	id: string;
	name: string;
	pieces: string[];
	/** The tool and the start of its arguments. It may end in the middle of a word. */
	opening: string;
}

/** Leaves out thinking, `!!` commands, failed replies, and this tool's own calls and results. */
export function passageOf(message: AgentMessage): Passage {
	const passage: Passage = { pieces: [], images: [], calls: [] };
	if (message.role === "assistant" && !isFinishedReply(message)) return passage;
	if (message.role === "toolResult" && message.toolName === RECALL_TOOL) return passage;

	const content = convertToLlm([message])[0]?.content ?? [];
	for (const part of typeof content === "string" ? [{ type: "text", text: content } as const] : content) {
		if (part.type === "text" && part.text) addLine(passage, [part.text]);
		else if (part.type === "image") {
			passage.images.push({ at: passage.pieces.reduce((sum, piece) => sum + piece.length, 0), image: part });
			addLine(passage, ["[image]"]);
		} else if (part.type === "toolCall" && part.name !== RECALL_TOOL) {
			const call = callOf(part);
			passage.calls.push(call);
			addLine(passage, call.pieces);
		}
	}
	return passage;
}

function addLine({ pieces }: Passage, line: string[]): void {
	if (pieces.length > 0) pieces.push("\n");
	for (const piece of line) pieces.push(piece);
}

function callOf({ id, name, arguments: values }: ToolCall): Call {
	const pieces = [name];
	addArguments(pieces, "", values);
	let opening = "";
	for (const piece of pieces)
		if (opening.length < OPENING_LENGTH) opening += piece.slice(0, OPENING_LENGTH - opening.length);
	return { id, name, pieces, opening };
}

export function headingOf({ opening }: Call): string {
	return excerpt(opening, 0, HEADING_BYTES).replace(/\s+/g, " ");
}

/** One `name: value` a line. JSON would escape the quotes and line breaks that a search or a redactor looks for. */
function addArguments(pieces: string[], path: string, value: unknown): void {
	if (typeof value !== "object" || value === null) pieces.push(`\n${path}: `, String(value));
	else for (const [key, inner] of Object.entries(value)) addArguments(pieces, path ? `${path}.${key}` : key, inner);
}

export function textOf({ pieces }: Pick<Passage, "pieces">): string {
	return pieces.length === 1 ? (pieces[0] ?? "") : pieces.join("");
}
