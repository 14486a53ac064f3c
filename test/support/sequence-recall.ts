import assert from "node:assert/strict";
import { factsIn } from "../emulator/model.ts";
import { compactedOn, isVerbatim } from "./sequence-checks.ts";
import { factsOn, textOf, withdrawnOn } from "./sequence-story.ts";

/** What each provider was seen to get, from which follows what a search has to find and what it has to withhold. */
export class Sightings {
	/** By the reply that ended a run: its provider, and the facts whose message it had whole. */
	#runs = new Map();
	/** Each provider and fact that may have met, on any branch, as `provider fact`. */
	#met = new Set();
	/** The facts whose message was redacted in the last turn that had it. */
	#redacted = new Set();
	#hasHadRedactor = false;

	/** Call it after each step at which the extension was installed. */
	note(pi, story, name, exchanges) {
		const { id, message } = lastReply(pi);
		const whole = new Set();
		for (const { lines } of exchanges.filter(({ kind, error }) => kind === "turn" && !error)) {
			for (const line of lines.filter(isVerbatim)) {
				const [fact] = factsIn([line]);
				const isRedacted = line.text.includes("[redacted]");
				this.#redacted[isRedacted ? "add" : "delete"](fact);
				if (!isRedacted) whole.add(fact);
			}
		}
		if (whole.size > 0) this.#runs.set(id, { provider: message.provider, whole });
		// What a provider had is known only from the first turn at which compacting was on.
		if (!pi.file.includes("compaction:watching")) this.#runs.clear();
		for (const fact of name === "secondProcess" ? factsOn(pi.branch) : whole)
			this.#met.add(`${message.provider} ${fact}`);
		// The new session holds only what was known up to that point.
		if (name === "fork") this.#redacted.clear();
		this.#hasHadRedactor ||= Boolean(story.redactor);
	}

	/** Searches for every compacted message by its fact. Returns how many of each kind there were. */
	async checkSearch(pi, story) {
		const counts = { found: 0, foundPruned: 0, withheld: 0 };
		const { provider } = lastReply(pi).message;
		const runs = pi.branch.map(({ id }) => this.#runs.get(id)).filter((run) => run?.provider === provider);
		const withdrawn = withdrawnOn(pi.branch);
		for (const entry of compactedOn(pi.branch)) {
			const [fact] = factsOn([entry]);
			if (!fact) continue;
			const isPruned = story.prunedFacts.has(fact);
			const mayBeHidden = isPruned || (this.#hasHadRedactor && textOf(entry).includes("HIDDEN_"));
			const isWithheld = withdrawn.has(fact) || (this.#redacted.has(fact) && !this.#met.has(`${provider} ${fact}`));
			const isOwed = !mayBeHidden || runs.some(({ whole }) => whole.has(fact));
			// This provider never had it, and a compaction's own request may or may not have shown the hook at work.
			if (!isWithheld && !isOwed) continue;

			const hits = await pi.command(`search ${fact}`);
			assert.equal(hits.includes(entry.id), !isWithheld, `${fact} is ${isWithheld ? "hidden" : "compacted"}:\n${hits}`);
			counts[isWithheld ? "withheld" : isPruned ? "foundPruned" : "found"]++;
		}
		return counts;
	}
}

const lastReply = (pi) => pi.branch.findLast(({ message }) => message?.role === "assistant");
