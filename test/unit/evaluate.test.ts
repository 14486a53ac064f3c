import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { makeConversation } from "../../evaluate/conversation.ts";
import { readOptions } from "../../evaluate/options.ts";
import { readAnswers, score } from "../../evaluate/quiz.ts";
import { readMarks, readNumbered, readQuestions } from "../../evaluate/session-quiz.ts";
import { CHECKOUT } from "../support/cli.ts";
import { OPENAI } from "../support/evaluate.ts";

test("a malformed option is named", () => {
	assert.throws(() => readOptions([]), /Give --model/);
	for (const [name, value] of [
		["--runs", "0"],
		["--tokens", "60k"],
		["--max-cost", "2,50"],
		["--max-cost", ""],
		["--json", CHECKOUT],
	]) {
		assert.throws(() => readOptions([...OPENAI, name, value]), new RegExp(`${name} must`));
	}
	assert.throws(() => readOptions([...OPENAI, "--json", join(CHECKOUT, "missing", "results.json")]), /ENOENT/);
});

test("a seed fixes the conversation, in which each answer stands once and where its kind says", () => {
	for (const tokens of [12_000, 60_000]) {
		const { halves, questions } = makeConversation(7, tokens);
		assert.deepEqual(makeConversation(7, tokens).questions, questions);
		assert.notDeepEqual(makeConversation(8, tokens).questions, questions);
		const messages = halves.flatMap((half, index) =>
			half.map(({ role, content }) => ({ role, half: index, text: content[0]?.text ?? String(content) })),
		);
		const size = messages.reduce((sum, { text }) => sum + text.length / 4, 0);
		assert.ok(Math.abs(size / tokens - 1) < 0.1, `${size} is about ${tokens}`);
		assert.equal(new Set(questions.map(({ subject }) => subject)).size, 48);

		for (const { kind, subject, answer } of questions) {
			const [holder, ...others] = messages.filter(({ text }) => text.includes(answer));
			assert.deepEqual(others, []);
			assert.equal(holder.role, kind === "rule" ? "user" : "toolResult");
			if (kind === "superseded") assert.ok(messages.find(({ text }) => text.includes(subject)).half < holder.half);
			else if (kind !== "rule")
				assert.ok(holder.text.indexOf(answer) > 2000 && holder.half === Number(kind === "late"));
		}
	}
});

test("only an exact answer scores, whatever surrounds the object", () => {
	const questions = ["a", "b", "c", "d"].map((subject) => ({ kind: "late", subject, answer: `v${subject}` }));
	const reply =
		'I had {"a": "old"}. Now:\n```json\n{\n "a": "va", "b": "vb or vx", "c": null, "d": "VD",\n}\n```\nDone {.}';
	assert.deepEqual(score(questions, readAnswers(reply)).all, { right: 1, asked: 4 });
	assert.equal(readAnswers("I cannot tell."), undefined);
	assert.equal(readAnswers('{"a": "va", "b": "v').get("a"), "va");
});

test("options that do not go with --session are refused, above all a --json that would overwrite it", () => {
	const file = join(CHECKOUT, "package.json");
	for (const [name, value] of [
		["--json", `${CHECKOUT}/test/../package.json`],
		["--seed", "2"],
		["--tokens", "12000"],
		["--session", ""],
	]) {
		assert.throws(() => readOptions([...OPENAI, "--session", file, name, value]), new RegExp(`${name} must`));
	}
});

test("of the questions that a model writes, six well-formed ones of each known kind count", () => {
	const one = (kind, answer = 'Use [{"kind": 1}]') => ({ kind, question: "Which?", answer });
	const written = [one("detail"), one("trivia"), one("work", " "), null, ...Array(8).fill(one("rule"))];
	const questions = readQuestions(`Here [1]:\n\`\`\`json\n${JSON.stringify(written, null, 1)}\n\`\`\``);
	assert.deepEqual(questions, [...Array(6).fill(one("rule")), one("detail")]);
	assert.deepEqual(readQuestions("I would rather not."), []);
});

test("an answer may be any JSON, and one that is missing is left open", () => {
	const reply = 'So: {"1": 48213, "2": {"port": "80"}, "4": "set {\\"1\\": 2}"} Done.';
	assert.deepEqual(readNumbered(reply, 4), [48213, { port: "80" }, null, 'set {"1": 2}']);
	assert.equal(readNumbered("No idea.", 4), undefined);
});

test("marks count only if every answer has one that is allowed", () => {
	assert.deepEqual(readMarks('{"1": 1, "2": "0.5", "3": 0}', 3), [1, 0.5, 0]);
	for (const reply of ['{"1": 1}', '{"1": 1, "2": 7}', '{"1": 1, "2": null}', "All right."]) {
		assert.equal(readMarks(reply, 2), undefined, reply);
	}
});
