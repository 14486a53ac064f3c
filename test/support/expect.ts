import assert from "node:assert/strict";
import { factsIn } from "../emulator/model.ts";

const isSummary = (line) => line.role === "user" && line.text.includes("was compacted into the following summary");
const isGateway = ({ backend }) => ["gateway", "second"].includes(backend);

/** The facts in a request, by how they got there. */
export function factsOf({ lines }) {
	const where = (test) => factsIn(lines.filter(test));
	return {
		checkpoint: where((line) => line.role === "checkpoint"),
		summary: where(isSummary),
		retained: where((line) => line.role === "retained"),
		record: where((line) => line.role === "record"),
		verbatim: where((line) => ["user", "assistant", "tool"].includes(line.role) && !isSummary(line)),
	};
}

/** Each fact is either compacted or sent verbatim, exactly once. A gateway may get both compacted forms. */
export function assertKnowsOnce(request, facts) {
	const { checkpoint, summary, verbatim } = factsOf(request);
	const isOnce = (fact) => {
		const [sealed, written, kept] = [checkpoint, summary, verbatim].map(
			(list) => list.filter((f) => f === fact).length,
		);
		// A summary without a checkpoint may also describe the messages that stay.
		if (!request.hasCheckpoint) return Math.max(written, kept) === 1;
		return (isGateway(request) ? Math.max(sealed, written) : sealed + written) + kept === 1;
	};
	const wrong = facts.filter((fact) => !isOnce(fact));
	assert.deepEqual(wrong, [], `missing or repeated, in ${JSON.stringify(factsOf(request))}`);
}

/** On a gateway the summary follows the checkpoint, unless only a placeholder stands for it. */
export function assertOnCheckpoint(request, facts = [], { alone = false } = {}) {
	assert.ok(request.hasCheckpoint, "the request carries the checkpoint");
	const { lines } = request;
	if (isGateway(request) && !alone) {
		assert.equal(lines.filter(isSummary).length, 1, "the request carries one summary too");
		const checkpoint = lines.findLastIndex((line) => line.role === "checkpoint");
		assert.ok(lines.findIndex(isSummary) > checkpoint, "the summary follows the checkpoint");
	} else {
		assert.ok(!lines.some(isSummary), "the request does not carry the summary too");
	}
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
