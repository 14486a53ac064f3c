import assert from "node:assert/strict";
import { estimateTokens, findCutPoint } from "@earendil-works/pi-coding-agent";
import { countTokens, factsIn, splitRecords } from "../emulator/model.ts";
import { ROUTES } from "./routes.ts";

/** Any other error is the emulator refusing a request of ours, such as a tool result parted from its call. */
const EXPECTED_ERRORS = [
	/^$|Emulated failure|too many concurrent requests/,
	/thread_unsupported/,
	/context_length_exceeded|prompt is too long|maximum context length/,
	// The settings named a protocol that this backend lacks.
	/Invalid input type 'compaction_trigger'|Unsupported parameter: context_management/,
];

const isSummary = ({ role, text }) => role === "user" && text.includes("was compacted into the following summary");
const isVerbatim = (line) => ["user", "assistant", "tool"].includes(line.role) && !isSummary(line);
const textOf = (entry) => (entry.type === "message" ? (JSON.stringify(entry.message.content) ?? "") : "");
const sorted = (facts) => [...new Set(facts)].sort();

/** Every fact that was ever said in these entries, read from the raw messages and not from any compaction. */
const factsOn = (entries) => sorted(factsIn(entries.map((entry) => ({ text: textOf(entry) }))));

function coveredBy(compaction, branch) {
	const firstKept = branch.findIndex(({ id }) => id === compaction?.firstKeptEntryId);
	return branch.slice(0, Math.max(0, firstKept));
}

/** Whether the last compaction kept about all that Pi's own cut would have on the very same branch. */
export function keepsPisTail({ branch, compactions }, keepRecentTokens) {
	const [last, previous] = compactions.toReversed();
	if (!last) return false;
	const [start, end] = [coveredBy(previous, branch).length, branch.indexOf(last)];
	const tailFrom = (index) =>
		branch
			.slice(index, end)
			.reduce((sum, { message }) => sum + (message && message.role !== "system" ? estimateTokens(message) : 0), 0);
	const pisCut = findCutPoint(branch, start, end, keepRecentTokens).firstKeptEntryIndex;
	return tailFrom(coveredBy(last, branch).length) >= 0.75 * tailFrom(pisCut);
}

export function verbatimTokens({ lines }) {
	return lines.filter(isVerbatim).reduce((sum, { text }) => sum + countTokens(text), 0);
}

/** Each fact on the branch is either compacted or sent verbatim, once, and no other branch's fact is sent. */
export function checkTurn(pi) {
	const { lines } = pi.emulator.last();
	const compacted = sorted(factsIn(lines.filter((line) => line.role === "checkpoint" || isSummary(line))));
	const facts = factsOn(pi.branch);
	assert.deepEqual([...compacted, ...factsIn(lines.filter(isVerbatim))].sort(), facts);
	assert.deepEqual(sorted(factsIn(lines.filter(({ role }) => role !== "system"))), facts);
}

/** Notes which secrets these turns carried in their own message, and whether they were redacted there. */
export function noteRedactions(story, exchanges) {
	const turns = exchanges.filter(({ kind, error }) => kind === "turn" && !error);
	for (const { text } of turns.flatMap(({ lines }) => lines.filter(isVerbatim))) {
		const [, secret, number] = /(\[redacted\]|HIDDEN_\w+) closes (\d+)/.exec(text) ?? [];
		if (number) story.isRedacted.set(number, secret === "[redacted]");
	}
}

/**
 * The secrets that left the machine. Pi's summariser reads prompts past every redactor, at whatever moment it is run, so
 * a prompt's secret in a transcript is not counted.
 */
export function secretsSent(exchanges) {
	return exchanges.flatMap(({ kind, raw }) =>
		(raw.match(/HIDDEN_\w+/g) ?? [])
			.filter((secret) => kind !== "transcript" || !secret.startsWith("HIDDEN_NOTE"))
			.map((secret) => `${secret} in a ${kind} request`),
	);
}

export function checkEntries(pi, issuers) {
	const { branch } = pi;
	for (const entry of pi.compactions) {
		const withoutRecord = splitRecords([{ role: "user", text: entry.summary }]).filter(isVerbatim);
		assert.deepEqual(sorted(factsIn(withoutRecord)), factsOn(coveredBy(entry, branch)), "the summary is real");
		const { state, identity } = entry.details?.checkpoint ?? {};
		const sealed = state && (state.block?.signature ?? state.items.at(-1).encrypted_content);
		if (sealed) issuers.set(sealed.slice(0, 40), identity.provider);
	}
	assert.doesNotMatch(pi.file + pi.notices, /s3cret/);
	assert.deepEqual(pi.errors, []);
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

/** Every compacted message is found by its fact, unless it was hidden. Returns how many of each kind were searched for. */
export async function checkSearch(pi, story) {
	const counts = { found: 0, withheld: 0 };
	for (const entry of coveredBy(pi.compactions.at(-1), pi.branch)) {
		const [fact] = factsOn([entry]);
		if (!fact) continue;
		const isHidden = story.isRedacted.get(fact.split("-")[1]);
		// A compaction's own request may have shown a redactor at work on a message that no turn did.
		if (!isHidden && story.hasHadRedactor && textOf(entry).includes("HIDDEN_")) continue;

		const hits = await pi.command(`search ${fact}`);
		assert.equal(hits.includes(entry.id), !isHidden, `${fact} is ${isHidden ? "hidden" : "compacted"}:\n${hits}`);
		counts[isHidden ? "withheld" : "found"]++;
	}
	return counts;
}
