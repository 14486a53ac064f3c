import { contentText } from "@earendil-works/pi-ai";
import { parseSkillBlock } from "@earendil-works/pi-coding-agent";
import { BYTES_PER_TOKEN, excerpt } from "../../clip.ts";
import type { Step } from "../../storage/branch.ts";
import { tokensAtMost } from "../../tokens.ts";
import { withoutFileLists } from "./file-lists.ts";

/** What a summary must not be trusted to keep, taken from the branch without a model. */
export interface HistoryRecord {
	/** Oldest first. */
	prompts: Prompt[];
	skills: string[];
	offersRecall: boolean;
}

interface Prompt {
	/** As the user sent it. */
	sent: string;
	/** As it is written into the record. */
	line: string;
}

const TAG = "history-record";
const PREFACE =
	"An automatic record of the compacted past, not a new message from the user. These prompts may be done, and the " +
	"newest may be the task in progress: start none afresh, and carry on from where the conversation stands. Rules in " +
	"them hold unless a later one changes them.";
const POINTER = "The recall_history tool searches and reads all that was compacted, whole tool results included.";
const CLIPPED = "[clipped; the entry has the rest]";
/** Of the room, for any one prompt. */
const PROMPT_SHARE = 1 / 3;
const MAX_SKILLS = 20;

/** The first prompt and as many of the newest as fit into `maxTokens`. */
export function collectRecord(history: readonly Step[], maxTokens: number, offersRecall: boolean): HistoryRecord {
	const sent = history.flatMap(({ id, message }) => {
		const text = message.role === "user" ? contentText(message.content) : "";
		return text.trim() ? [{ id, text, skill: parseSkillBlock(text) }] : [];
	});
	const invoked = sent.flatMap(({ skill }) => (skill ? [asText(`${skill.name} (${skill.location})`)] : []));
	const skills = [...new Set(invoked.toReversed())].slice(0, MAX_SKILLS);

	let room = maxTokens - tokensAtMost(`<${TAG}></${TAG}>${PREFACE}${POINTER}${skillsLine(skills)}`);
	const maxPromptBytes = Math.max(1, Math.floor(room * PROMPT_SHARE * BYTES_PER_TOKEN));
	const chosen = new Map<string, Prompt & { position: number }>();
	const numbered = [...sent.entries()];
	for (const [position, { id, text, skill }] of [...numbered.slice(0, 1), ...numbered.toReversed()]) {
		const typed = skill ? `/skill:${skill.name} ${skill.userMessage ?? ""}`.trim() : text;
		if (chosen.has(typed)) continue;
		const shown = Buffer.byteLength(typed) > maxPromptBytes ? `${excerpt(typed, 0, maxPromptBytes)} ${CLIPPED}` : typed;
		const line = `<past-prompt entry="${id}${quoted(shown)}`;
		const tokens = tokensAtMost(`${line}\n`);
		if (tokens > room) continue;
		room -= tokens;
		chosen.set(typed, { sent: text, line, position });
	}
	const prompts = [...chosen.values()].sort((first, second) => first.position - second.position);
	return { prompts, skills, offersRecall };
}

/** Empty if there is nothing to record. */
export function writeRecord({ prompts, skills, offersRecall }: HistoryRecord): string {
	const lines = [
		...(prompts.length > 0 ? [PREFACE, ...prompts.map(({ line }) => line)] : []),
		...(skills.length > 0 ? [skillsLine(skills)] : []),
		...(offersRecall ? [POINTER] : []),
	];
	return lines.length > 0 ? `\n\n<${TAG}>\n${lines.join("\n")}\n</${TAG}>` : "";
}

/** A model's own words. The record is made afresh each time, so it never piles up. */
export function withoutRecord(summary: string): string {
	return withoutFileLists(summary.replace(new RegExp(`\\n{0,2}<${TAG}>\\n.*?\\n</${TAG}>`, "gs"), ""));
}

/** Whether the record in a summary holds the whole of a prompt. */
export function isInRecord(summary: string, prompt: string): boolean {
	return summary.includes(quoted(prompt));
}

/** A prompt's line from the end of its entry id on. */
function quoted(prompt: string): string {
	return `">\n${asText(prompt)}\n</past-prompt>`;
}

function skillsLine(skills: string[]): string {
	return `Skills invoked: ${skills.join(", ")}`;
}

/** A prompt that quotes our tags or Pi's must not end them. */
function asText(text: string): string {
	return text.replace(/<\/(?=(history-record|past-prompt|summary)>)/g, "<\\/");
}
