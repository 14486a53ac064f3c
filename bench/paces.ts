/** Reads real conversations that were reduced to numbers. paces.md has the format and the credit. */
import { join } from "node:path";
import { SIZES, writingMs } from "./assumptions.ts";
import { BadInput, readInput } from "./bad-input.ts";
import { type Conversation, splitGap } from "./conversation.ts";

export const BUNDLED_PACES = join(import.meta.dirname, "paces.json");

type Pace = [addedTokens: number, seconds: number, outputTokens: number, followsPrompt: number];

const PACE_FORMAT = "[tokens added, seconds since the last reply, output tokens, 1 if a prompt began it or else 0]";
/** More than any window holds. The replay writes text of each size. */
const MOST_TOKENS = 2_000_000;

export function readPaces(path: string): Conversation[] {
	const parsed = parse(path);
	if (!Array.isArray(parsed) || parsed.length === 0) {
		throw new BadInput(`${path} must hold a list of one or more conversations, as [{"replies": [...]}].`);
	}
	return parsed.map((item, index) => toConversation(checkReplies(item?.replies, `${path}, conversation ${index + 1}`)));
}

function parse(path: string): unknown {
	const text = readInput(path);
	try {
		return JSON.parse(text);
	} catch {
		throw new BadInput(`${path} is not JSON. For a Pi session file, use --session.`);
	}
}

function checkReplies(replies: unknown, where: string): Pace[] {
	if (!Array.isArray(replies) || replies.length === 0) {
		throw new BadInput(`${where}: "replies" must be a list of one or more replies.`);
	}
	return replies.map((reply: unknown, index) => {
		const problem = `${where}, reply ${index + 1}`;
		if (!isPace(reply)) throw new BadInput(`${problem}: expected ${PACE_FORMAT}, none of them negative.`);
		const [added, , output] = reply;
		if (Math.max(added, output) > MOST_TOKENS) throw new BadInput(`${problem}: no window holds so many tokens.`);
		return reply;
	});
}

function isPace(reply: unknown): reply is Pace {
	const isFourAmounts = Array.isArray(reply) && reply.length === 4 && reply.every((n) => Number.isFinite(n) && n >= 0);
	return isFourAmounts && (reply[3] === 0 || reply[3] === 1);
}

/** What a request adds includes the previous reply. Output that did not stay in the context is left out. */
function toConversation(paces: Pace[]): Conversation {
	const outputs = paces.map(([, , output], index) => Math.round(Math.min(output, paces[index + 1]?.[0] ?? output)));
	return paces.map(([added, seconds, , followsPrompt], index) => {
		const input = Math.max(0, Math.round(added) - (outputs[index - 1] ?? SIZES.systemPrompt));
		const output = outputs[index] ?? 0;
		const sizes = followsPrompt || index === 0 ? { prompt: input, results: [] } : { prompt: 0, results: [input] };
		return { ...sizes, output, ...splitGap(seconds * 1000, writingMs(output)) };
	});
}
