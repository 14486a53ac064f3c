/**
 * Plays a day as arithmetic, some hundred times faster than through Pi. Pi's own code keeps the session and places its
 * cut. The loop around them is a model of Pi's, which the "agreement" part checks against the real one.
 */
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { convertToLlm, findCutPoint, SessionManager, serializeConversation } from "@earendil-works/pi-coding-agent";
import { isConversation, readBranch, stepsOf } from "../src/storage/branch.ts";
import { estimateSteps, estimateText } from "../src/tokens.ts";
import { priced } from "../src/usage.ts";
import { accountFor, modelOf, piCompactionOf } from "./accounts.ts";
import { SIZES } from "./assumptions.ts";
import { SimulatedExtension } from "./simulated-extension.ts";
import { SimulatedProvider } from "./simulated-provider.ts";
import { answerOf, promptText, resultText, textOf } from "./texts.ts";

class SimulatedPi {
	manager = SessionManager.inMemory();
	contextTokens = SIZES.systemPrompt;
	compactions = [];

	constructor(setup) {
		const { reserveTokens, keepRecentTokens } = piCompactionOf(setup);
		this.model = modelOf(setup);
		this.threshold = this.model.contextWindow - reserveTokens;
		this.keepRecentTokens = keepRecentTokens;
		this.provider = new SimulatedProvider(this.model, setup.seed);
	}

	get steps() {
		return stepsOf(readBranch(this.manager)).filter(isConversation);
	}

	read(message, text) {
		this.manager.appendMessage({ ...message, content: [{ type: "text", text }], timestamp: this.provider.now });
		this.contextTokens += estimateText(text);
	}

	/** Returns the turn: its request's place and time, and the reply. */
	ask({ text, calls = [] }, { output, turnMs }, callId) {
		const { provider, model, manager } = this;
		const request = { model, leafId: manager.getLeafId(), sentAt: provider.now };
		const toolCalls = calls.map((call, part) => ({ type: "toolCall", id: `${callId}.${part}`, ...call }));
		const reply = {
			...fauxAssistantMessage([{ type: "text", text }, ...toolCalls], { timestamp: provider.now }),
			model: model.id,
			usage: priced(model, provider.turn(this.contextTokens, output)),
		};
		provider.pass(turnMs);
		manager.appendMessage(reply);
		this.contextTokens += output;
		return { ...request, reply };
	}

	/** Pi's cut, with the messages before the turn that it falls in, and those of that turn which precede it. */
	prepare() {
		const { steps } = this;
		const entries = steps.map(({ id }) => this.manager.getEntry(id));
		const cut = findCutPoint(entries, 0, entries.length, this.keepRecentTokens);
		const turnStart = cut.isSplitTurn ? cut.turnStartIndex : cut.firstKeptEntryIndex;
		return {
			history: steps.slice(0, turnStart),
			turnPrefix: steps.slice(turnStart, cut.firstKeptEntryIndex),
			tail: steps.slice(cut.firstKeptEntryIndex),
		};
	}

	/** Bills a summary of these steps from Pi's transcript. */
	summarise(steps, output) {
		const previous = output === SIZES.summary ? (readBranch(this.manager).compaction?.summary ?? "") : "";
		const transcript = serializeConversation(convertToLlm(steps.map((step) => step.message)));
		this.provider.transcript(estimateText(transcript + previous) + SIZES.instruction, output);
	}

	compactAlone({ history, turnPrefix, tail }) {
		const { provider } = this;
		let summary = readBranch(this.manager).compaction?.summary ?? "";
		if (history.length > 0) {
			this.summarise(history, SIZES.summary);
			provider.pass(provider.times.summary());
			summary = textOf("Summary", SIZES.summary);
		}
		if (turnPrefix.length > 0) {
			this.summarise(turnPrefix, SIZES.splitTurn);
			provider.pass(provider.times.splitTurn());
			summary += textOf("Turn", SIZES.splitTurn);
		}
		const tokensAfter = SIZES.systemPrompt + estimateText(summary) + estimateSteps(tail);
		this.save({ summary, firstKeptEntryId: tail[0].id }, tokensAfter);
	}

	save({ summary, firstKeptEntryId, details }, tokensAfter) {
		this.manager.appendCompaction(summary, firstKeptEntryId, this.contextTokens, details);
		this.compactions.push({ tokensBefore: this.contextTokens, hasCheckpoint: Boolean(details?.checkpoint) });
		this.contextTokens = tokensAfter;
		this.provider.keepOnly(SIZES.systemPrompt);
	}
}

/** Takes and returns what `replay` does. */
export async function simulate(day, setup) {
	const pi = new SimulatedPi(setup);
	const extension = setup.alone ? undefined : await SimulatedExtension.load(pi, setup);
	const { provider } = pi;

	for (const [index, reply] of day.entries()) {
		if (reply.results.length === 0) {
			provider.pass(reply.idleMs, "idle");
			pi.read({ role: "user" }, promptText(day, index));
		}
		const turn = pi.ask(answerOf(day, index), reply, index);
		extension?.afterReply(turn);

		const next = day[index + 1];
		for (const part of next?.results.keys() ?? []) {
			if (part === 0) provider.pass(next.idleMs);
			pi.read({ role: "toolResult", toolCallId: `${index}.${part}` }, resultText(day, index + 1, part));
		}
		extension?.afterTurn();
		if (pi.contextTokens <= pi.threshold) continue;
		const preparation = pi.prepare();
		if (!extension?.compact(preparation.tail[0].id)) pi.compactAlone(preparation);
	}
	return accountFor(day, setup, { elapsedMs: provider.now, requests: provider.requests, compactions: pi.compactions });
}
