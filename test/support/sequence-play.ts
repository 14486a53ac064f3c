import assert from "node:assert/strict";
import { inputTokens } from "./expect.ts";
import { Pi } from "./pi.ts";
import {
	checkEntries,
	checkRequests,
	checkSecrets,
	checkTail,
	checkTurn,
	checkWithdrawn,
	isVerbatim,
} from "./sequence-checks.ts";
import { Clock } from "./sequence-clock.ts";
import { Sightings } from "./sequence-recall.ts";
import { inFull, isPreparing, STEPS } from "./sequence-steps.ts";
import { factsOn, Story, withdrawnOn } from "./sequence-story.ts";

/** The record and its tool take up to this many tokens, as Pi estimates them, from the room for a reply. */
const OUR_SHARE = 1200;

/** After these, the context can hold a secret that no turn has shown to the redactor. */
const BRING_UNSEEN_TEXT = ["redactor", "fork", "tree", "treeAndQuit", "secondProcess"];

function roomForReply({ kind, body, usage }, window) {
	if (kind !== "turn" || !usage) return Infinity;
	return body.max_tokens ?? body.max_output_tokens ?? body.max_completion_tokens ?? window - inputTokens({ usage });
}

/** Starts a Pi, and hands `play` the way to take one step on it. */
async function withPi({ first, limits, olderRedactor }, isOnPiAlone, play) {
	const { window, keepRecentTokens, reserveTokens = 8000, settings } = limits;
	using clock = new Clock();
	const story = new Story({ isOnPiAlone, baseSettings: { maxRetries: 0, ...settings } });
	const pi = await Pi.start({
		route: first,
		alone: isOnPiAlone || Boolean(olderRedactor),
		tool: story.tool,
		window,
		pi: { compaction: { reserveTokens, keepRecentTokens } },
		settings: story.baseSettings,
	});
	const take = async ([name, argument]) => {
		const since = pi.emulator.exchanges.length;
		const reply = await STEPS[name].act(pi, argument, story, clock);
		const sent = pi.emulator.exchanges.slice(since);
		const prompt = factsOn(pi.branch).findLast((fact) => fact.startsWith("NOTE"));
		const hasPrompt = ({ lines }) => lines.some((line) => isVerbatim(line) && line.text.includes(prompt));
		return {
			reply,
			sent,
			failure: reply && reply.stopReason !== "stop" ? `${reply.stopReason}: ${reply.errorMessage}` : undefined,
			isOnBrink: sent.some((exchange) => roomForReply(exchange, window) < OUR_SHARE),
			sawPrompt: Boolean(reply) && sent.filter(({ kind, error }) => kind === "turn" && !error).some(hasPrompt),
			branch: { facts: factsOn(pi.branch), withdrawn: withdrawnOn(pi.branch) },
		};
	};
	try {
		return await play(take, pi, story);
	} finally {
		await pi.stop();
	}
}

/** What Pi alone does at each step, up to the first turn that goes wrong. From there the conversations differ. */
function playAlone(setup, steps) {
	return withPi(setup, true, async (take) => {
		const outcomes = [];
		for (const step of steps) {
			const outcome = await take(step);
			// If Pi has summarised the prompt, the model may take up older work instead.
			const hasStrayed = outcome.reply && step[0] !== "work" && outcome.branch.facts.at(-1).startsWith("RESULT");
			if (outcome.failure || hasStrayed) break;
			outcomes.push(outcome);
		}
		return outcomes;
	});
}

/** The two ways in which a turn may go worse than on Pi alone. Either ends the sequence. */
function findExcuse(ours, alone, pi, story) {
	if (ours.failure && alone.isOnBrink) return "failedOnBrink";
	// Either play may be the one that overflows. Pi then summarises the prompt, and so do we unless it surely fits.
	const mayBeSummarised = pi.compactions.at(-1)?.fromHook === false || story.hasBeenDense;
	return mayBeSummarised && alone.sawPrompt && !ours.sawPrompt && !ours.failure ? "promptSummarised" : undefined;
}

function compare(ours, alone) {
	assert.equal(ours.failure, undefined, "Pi alone finishes this turn");
	assert.deepEqual(ours.branch, alone.branch, "Pi alone is on another branch");
	assert.ok(ours.sawPrompt || !alone.sawPrompt, "with Pi alone the model reads this prompt itself");
}

/** Plays the steps on Pi alone and then with the extension, checks each, and returns a count of the states reached. */
export async function playBoth(setup, middle) {
	const steps = inFull(setup, middle);
	const twin = await playAlone(setup, steps);
	return withPi(setup, false, async (take, pi, story) => {
		const [issuers, compactions, sightings] = [new Map(), new Map(), new Sightings()];
		let hasSeenRedactor = false;
		for (const [index, alone] of twin.entries()) {
			const [name] = steps[index];
			const was = { redactor: story.redactor, withdrawn: withdrawnOn(pi.branch), isPreparing: isPreparing(pi) };
			const ours = await take(steps[index]);
			const excuse = findExcuse(ours, alone, pi, story);
			if (excuse) return { sequences: 1, steps: index, [excuse]: 1 };
			compare(ours, alone);
			if (pi.options.alone) continue;

			if (ours.reply) checkTurn(pi, story);
			checkEntries(pi, story, issuers);
			for (const entry of pi.compactions.filter(({ id }) => !compactions.has(id))) {
				checkTail(pi, entry, setup.limits);
				compactions.set(entry.id, entry);
			}
			// A job that was already running has its own copy of the conversation.
			const fresh = ours.sent.filter(({ kind }) => kind === "turn" || !was.isPreparing);
			checkWithdrawn(fresh, was.withdrawn.intersection(ours.branch.withdrawn));
			if (was.redactor && story.redactor) checkSecrets(ours.sent, { hasSeenRedactor });
			if (BRING_UNSEEN_TEXT.includes(name)) hasSeenRedactor = false;
			hasSeenRedactor ||= Boolean(ours.reply && story.redactor);
			sightings.note(pi, story, name, ours.sent);
		}
		checkRequests(pi, story, issuers);
		const reasons = [...compactions.values()].map(({ details }) => details?.reason);
		const isSearchable = story.settings.protocol !== "none" && !pi.options.alone;
		return {
			sequences: 1,
			steps: twin.length,
			cutShort: Number(twin.length < steps.length),
			compactions: compactions.size,
			checkpoints: issuers.size,
			prepared: Number(pi.statuses.includes("preparing compaction")),
			retired: Number(pi.file.includes("compaction:retired")),
			...Object.fromEntries(
				["overflow", "compactAt", "compactWhenIdle"].map((name) => [
					name,
					reasons.filter((one) => one === name).length,
				]),
			),
			...(isSearchable && (await sightings.checkSearch(pi, story))),
		};
	});
}
