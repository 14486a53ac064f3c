import assert from "node:assert/strict";
import { factsIn } from "../emulator/model.ts";

const isSummary = (line) => line.role === "user" && line.text.includes("was compacted into the following summary");

/** The facts in a request, by how they got there. */
export function factsOf({ lines }) {
	const where = (test) => factsIn(lines.filter(test));
	return {
		checkpoint: where((line) => line.role === "checkpoint"),
		summary: where(isSummary),
		retained: where((line) => line.role === "retained"),
		verbatim: where((line) => ["user", "assistant", "tool"].includes(line.role) && !isSummary(line)),
	};
}

/** Each fact is either compacted or sent verbatim, exactly once. */
export function assertKnowsOnce(request, facts) {
	const { checkpoint, summary, verbatim } = factsOf(request);
	const sent = [...checkpoint, ...summary, ...verbatim];
	const wrong = facts.filter((fact) => sent.filter((other) => other === fact).length !== 1);
	assert.deepEqual(wrong, [], `missing or repeated, in ${JSON.stringify(factsOf(request))}`);
}

export function assertOnCheckpoint(request, facts = []) {
	assert.ok(request.hasCheckpoint, "the request carries the checkpoint");
	assert.ok(!request.lines.some(isSummary), "the request does not carry the summary too");
	assertKnowsOnce(request, facts);
}

export function assertOnSummary(request, facts = []) {
	assert.ok(!request.hasCheckpoint, "the request carries no checkpoint");
	assert.equal(request.lines.filter(isSummary).length, 1, "the request carries one summary");
	assertKnowsOnce(request, facts);
}

/** Exactly these notices were shown since the last call. */
export function assertNotices(pi, ...patterns) {
	const notices = pi.notices.splice(0);
	assert.doesNotMatch(notices.join(), /s3cret/);
	assert.equal(notices.length, patterns.length, `notices: ${JSON.stringify(notices, null, 1)}`);
	for (const [index, pattern] of patterns.entries()) assert.match(notices[index], pattern);
}

export function inputTokens({ usage }) {
	return usage.input + usage.cacheRead + usage.cacheWrite;
}

export function cachedShare(exchange) {
	return exchange.usage.cacheRead / inputTokens(exchange);
}
