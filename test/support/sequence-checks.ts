import assert from "node:assert/strict";
import { buildSessionProjection, estimateTokens } from "@earendil-works/pi-coding-agent";
import { prepareCompaction } from "../../node_modules/@earendil-works/pi-coding-agent/dist/core/compaction/compaction.js";
import { countTokens, factsIn, splitRecords } from "../emulator/model.ts";
import { ROUTES } from "./routes.ts";
import { factsOn, textOf, withdrawnOn, wordsOf } from "./sequence-story.ts";

/** Any other error is the emulator refusing a request of ours, such as a tool result parted from its call. */
const EXPECTED_ERRORS = [
	/^$|Emulated failure|too many concurrent requests/,
	/thread_unsupported/,
	/context_length_exceeded|prompt is too long|maximum context length/,
	// The settings named a protocol that this backend lacks.
	/Invalid input type 'compaction_trigger'|Unsupported parameter: context_management/,
];

const isSummary = ({ role, text }) => role === "user" && text.includes("was compacted into the following summary");
export const isVerbatim = (line) => ["user", "assistant", "tool"].includes(line.role) && !isSummary(line);
const before = (branch, id) =>
	branch.slice(
		0,
		Math.max(
			0,
			branch.findIndex((entry) => entry.id === id),
		),
	);
const lastCompaction = (branch) => branch.findLast(({ type }) => type === "compaction");

/** The entries that the newest compaction on a branch stands for. */
export const compactedOn = (branch) => before(branch, lastCompaction(branch)?.firstKeptEntryId);

function assertWithin(facts, allowed, message) {
	assert.deepEqual([...new Set(facts).difference(new Set(allowed))], [], message);
}

/** The facts in what the model wrote for a compaction, without the record. */
function summarised(compaction) {
	return compaction ? factsIn(splitRecords([{ role: "user", text: compaction.summary }]).filter(isVerbatim)) : [];
}

/** What the newest compaction on a branch has to know, and what it may know. */
function boundsOf(branch, story) {
	const compaction = lastCompaction(branch);
	const past = before(branch, compaction?.id);
	const unwithdrawn = (entries, edits) => new Set(factsOn(entries)).difference(withdrawnOn(edits));
	// Nothing can be taken out of an earlier summary.
	const inherited = new Set(summarised(lastCompaction(past)));
	return {
		least: unwithdrawn(compactedOn(branch), past).difference(story.prunedFacts),
		mostInCheckpoint: unwithdrawn(compactedOn(branch), past).union(inherited),
		mostInSummary: unwithdrawn(past, past).union(inherited),
	};
}

/** The last request has what the compaction kept, once and in order, knows all the rest, and has nothing else. */
export function checkTurn(pi, story) {
	const { lines } = pi.emulator.last();
	// A compaction may have followed the reply.
	const branch = before(pi.branch, pi.branch.findLast(({ message }) => message?.role === "assistant").id);
	const hidden = withdrawnOn(branch).union(story.prunedFacts);
	const kept = factsOn(branch.slice(compactedOn(branch).length)).filter((fact) => !hidden.has(fact));
	// The prompts that a checkpoint keeps in clear precede the summary, and stay where a gateway drops the checkpoint.
	const tail = lines.slice(lines.findIndex(isSummary) + 1).filter(isVerbatim);
	assert.deepEqual(factsIn(tail), kept, "the kept messages are sent once each");

	const { least, mostInCheckpoint } = boundsOf(branch, story);
	const forms = [lines.filter(({ role }) => role === "checkpoint"), lines.filter(isSummary)];
	const [checkpoint] = forms;
	assert.ok(least.size === 0 || forms.flat().length > 0, "the history is sent in some form");
	for (const form of forms.filter(({ length }) => length > 0)) assertWithin(least, factsIn(form), "nothing is lost");
	assertWithin(factsIn(checkpoint), mostInCheckpoint, "a checkpoint ends at the cut");
	assertWithin(factsIn(lines.filter(({ role }) => role !== "system")), factsOn(branch), "nothing is of another branch");
}

/** Notes in `issuers` which provider made each checkpoint. */
export function checkEntries(pi, story, issuers) {
	for (const entry of pi.compactions) {
		const branch = [...before(pi.branch, entry.id), entry];
		const { least, mostInSummary } = boundsOf(branch, story);
		assertWithin(least, summarised(entry), "the summary has all that it replaces");
		assertWithin(summarised(entry), mostInSummary, "the summary has nothing withdrawn, and nothing of another branch");
		const { state, identity } = entry.details?.checkpoint ?? {};
		const sealed = state && (state.block?.signature ?? state.items.at(-1).encrypted_content);
		if (sealed) issuers.set(sealed.slice(0, 40), identity.provider);
	}
	assert.doesNotMatch(pi.file + pi.notices, /s3cret/);
	assert.deepEqual(pi.errors, []);
}

/** A compaction keeps about all that Pi's own cut would have on the very same branch, where there is room for that. */
export function checkTail(pi, compaction, { window, keepRecentTokens }) {
	const past = before(pi.branch, compaction.id);
	const messagesFrom = (id) => {
		const earlier = new Set(past.some((entry) => entry.id === id) ? before(past, id) : past);
		return buildSessionProjection(past)
			.entries.flatMap(({ sourceEntry, messages }) => (earlier.has(sourceEntry) ? [] : messages))
			.filter(({ role }) => role !== "system" && role !== "compactionSummary");
	};
	const sum = (messages, size) => messages.reduce((total, message) => total + size(message), 0);
	const pisTail = messagesFrom(prepareCompaction(past, { keepRecentTokens })?.firstKeptEntryId);
	// Pi's estimate can be a quarter of the truth, and it keeps a tail that does not fit.
	if (sum(pisTail, (message) => countTokens(textOf({ type: "message", message }))) > window / 2) return;
	const [ours, pis] = [messagesFrom(compaction.firstKeptEntryId), pisTail].map((tail) => sum(tail, estimateTokens));
	assert.ok(ours >= 0.75 * pis, `${ours} tokens are kept, where Pi would keep ${pis}`);
}

/** No request quotes a prompt that has been withdrawn. */
export function checkWithdrawn(exchanges, facts) {
	for (const { kind, raw } of exchanges) {
		const quoted = [...facts].filter((fact) => raw.includes(wordsOf(fact)));
		assert.deepEqual(quoted, [], `a ${kind} request quotes what was withdrawn`);
	}
}

/**
 * No request has a secret that the redactor would take out. Pi's own summariser reads prompts past every hook, and so
 * does ours until a turn has shown that a hook hides something.
 */
export function checkSecrets(exchanges, { hasSeenRedactor }) {
	for (const { kind, raw, lines } of exchanges) {
		for (const { text } of lines.filter(({ role }) => role === "record")) assert.doesNotMatch(text, /HIDDEN_/);
		const isPis = raw.includes("context summarization assistant");
		const readsPrompts = kind === "transcript" && (isPis || !hasSeenRedactor);
		const secrets = (raw.match(/HIDDEN_\w+/g) ?? []).filter((word) => !(readsPrompts && word.includes("NOTE")));
		assert.deepEqual(secrets, [], `a ${kind} request has a secret`);
	}
}

export function checkRequests(pi, story, issuers) {
	for (const { backend, body, raw, hasCheckpoint, error = "" } of pi.emulator.exchanges) {
		const isRefusal = /could not be verified|Could not decode|signature_invalid/.test(error);
		assert.ok(isRefusal ? story.hasRotatedKeys : EXPECTED_ERRORS.some((expected) => expected.test(error)), error);
		assert.ok(!raw.includes("HIDDEN_SHELL"), "the output of a `!!` command was sent");
		if (!hasCheckpoint) continue;
		const sent = JSON.stringify(body);
		const { provider } = Object.values(ROUTES).find(({ path }) => path.split("/")[1] === backend);
		assert.deepEqual(
			[...issuers].filter(([sealed]) => sent.includes(sealed)).map(([, issuer]) => issuer),
			[provider],
		);
	}
}
