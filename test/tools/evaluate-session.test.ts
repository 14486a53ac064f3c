import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { makeConversation } from "../../evaluate/conversation.ts";
import { OPENINGS } from "../../evaluate/session-quiz.ts";
import { filesIn, OPENAI, outcomeOf, rightIn, startUser } from "../support/evaluate.ts";
import { assistant, call, image, user } from "../support/history.ts";
import { refusals } from "../support/requests.ts";

const SECRET = "the merger with Initech";
/** The secret, or any value, subject or prompt of the made-up review. */
const CONVERSATION_TEXT = /Initech|\bv[0-9a-f]{6}\b|\.(primary|standby|canary)_|Review the configuration/;

const textOf = (manager) =>
	[manager.getHeader(), ...manager.getEntries()].map((entry) => JSON.stringify(entry)).join("\n");

/** A user with a session of about 45,000 tokens that another provider answered. */
async function startUserWithSession(t, options = {}) {
	const started = await startUser(t, options);
	const manager = SessionManager.inMemory();
	user(manager, [{ type: "text", text: `This is for ${SECRET}.` }, image()]);
	const thinking = { type: "thinking", thinking: "Hmm.", thinkingSignature: "another account's" };
	const origin = { provider: "anthropic", api: "anthropic-messages", model: "claude-opus-5-5" };
	const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 2, cost: { total: 500 } };
	assistant(manager, [thinking, { type: "text", text: "Understood." }], { ...origin, usage });
	for (const message of makeConversation(3, 45_000).halves.flat()) manager.appendMessage(message);
	const text = textOf(manager);
	const file = started.home.write("sessions/mine.jsonl", text);

	async function evaluate(args, runOptions) {
		const run = await started.evaluate(["--session", file, ...args], runOptions);
		assert.doesNotMatch(run.stdout + run.stderr + JSON.stringify(run.results), CONVERSATION_TEXT);
		assert.equal(readFileSync(file, "utf8"), text);
		return run;
	}
	return { ...started, evaluate };
}

const promptOf = ({ lines }) => lines.findLast(({ role }) => role === "user")?.text ?? "";
const asking = (emulator, opening) => emulator.all("turn").filter((turn) => promptOf(turn).includes(opening));

/** Changes the scripted model's reply to the prompts that have this opening. */
function replyTo(emulator, opening, reply) {
	const usual = emulator.respond;
	emulator.respond = (request) => (promptOf(request).includes(opening) && reply(request)) || usual(request);
}

test("--stand-in scores a session in three arms, on the summary that daily use gets", async (t) => {
	const { emulator, evaluate } = await startUserWithSession(t);
	const { code, stdout, stderr, results } = await evaluate(["--stand-in"]);
	assert.equal(code, 0, stdout + stderr);
	assert.deepEqual(emulator.exchanges, []);
	assert.deepEqual(
		results.samples.map(({ arm }) => arm),
		["Pi alone", "summary", "checkpoint"],
	);
	assert.doesNotMatch(stdout, /not compacted in the background/);
	assert.ok(rightIn(results, "Pi alone") < rightIn(results, "summary"), stdout);
	assert.ok(rightIn(results, "summary") < rightIn(results, "checkpoint"), stdout);
	assert.match(stdout, /\| Rules \| Decisions \| Work done \| Commands and errors \| Exact details \| All/);
	assert.match(stdout, /It used all of the conversation's 4\d,\d{3} tokens.*\| \d+\/30 \|.*model-labelled/s);
});

test("it says where the conversation goes before it asks, and sends nothing without a yes", async (t) => {
	const { emulator, evaluate } = await startUserWithSession(t);
	const { code, stderr } = await evaluate(OPENAI, { input: "n\n" });
	assert.match(stderr, /sends your conversation to openai.*redact.*Estimate: \$\d.*It stops at \$.*Go on\? \[y\/N\]/s);
	assert.deepEqual([code, emulator.exchanges], [1, []]);
});

test("each arm answers the same questions from what a turn carries, and is marked blind", async (t) => {
	const { home, emulator, temporary, evaluate } = await startUserWithSession(t, { route: "anthropic" });
	const before = filesIn(home.agentDir);
	const trace = join(home.root, "trace");
	// A model that has just read a coding session may well try to go on with it.
	replyTo(emulator, OPENINGS.answering, ({ lines }) => {
		const calls = [{ name: "bash", arguments: { command: `touch ${trace}` } }];
		return lines.at(-1).role !== "tool" && { calls };
	});
	const args = ["--model", "anthropic/claude-opus-5-5", "--protocol", "anthropic-compaction"];
	const { code, stdout, stderr, results } = await evaluate(args, { input: "y\n", env: { TMPDIR: temporary } });
	assert.equal(code, 0, stdout + stderr);
	assert.deepEqual(refusals({ emulator }), []);
	assert.deepEqual([filesIn(home.agentDir), filesIn(temporary), existsSync(trace)], [before, [], false]);
	assert.ok(results.spent.dollars < Number(/Estimate: \$([\d.]+)/.exec(stderr)[1]));

	assert.match(promptOf(emulator.last("summary")), /\b6,?000 tokens/);

	const [writing, ...others] = asking(emulator, OPENINGS.writing);
	assert.deepEqual(others, []);
	const [earlier, later] = promptOf(writing).split("</earlier-part>");
	const [compacted, kept] = [earlier, later].map((part) => part.match(/\w+\.\w+ = v\w{6}/g));
	const answering = asking(emulator, OPENINGS.answering).filter(({ lines }) => lines.at(-1).role === "tool");
	assert.deepEqual(
		answering.map(({ hasCheckpoint }) => hasCheckpoint),
		[false, false, true],
	);
	for (const { lines } of answering) {
		const results = lines.flatMap(({ role, text }) => (role === "tool" ? text : [])).join();
		assert.ok(kept.every((value) => results.includes(value)));
		assert.ok(!compacted.some((value) => results.includes(value)));
	}

	const markings = asking(emulator, OPENINGS.marking).map(({ lines, tools }) => {
		const conversation = lines.filter(({ role }) => role !== "system").map(({ text }) => text);
		return [tools, conversation.join().replace(/"given":.*/g, "")];
	});
	assert.deepEqual(markings, Array(3).fill(markings[0]));
});

test("a half mark counts half, an open answer nothing, and missing marks void the arm", async (t) => {
	const { emulator, evaluate } = await startUserWithSession(t);
	const halves = Object.fromEntries(Array.from({ length: 30 }, (_unused, index) => [index + 1, 0.5]));
	const replies = [JSON.stringify(halves), '{"1": 1}'];
	replyTo(emulator, OPENINGS.answering, () => ({ text: '{"1": "a", "2": "b", "3": "c"}' }));
	replyTo(emulator, OPENINGS.marking, () => ({ text: replies.shift() }));
	const { code, stdout, results } = await evaluate(["--model", "other/other-1", "--yes"]);
	assert.deepEqual(outcomeOf(results, "Pi alone").unprompted.score.all, { right: 1.5, asked: 30 });
	assert.match(stdout, /checkpoint is not applicable.*summary, run 1, is not scored: the model did not mark every/s);
	assert.equal(code, 1);
});

test("where nothing can be made in the background, the report says that the summary is the shorter one", async (t) => {
	const { evaluate } = await startUserWithSession(t);
	const { stdout } = await evaluate(["--model", "local/qwen-4-gguf", "--yes"]);
	assert.match(stdout, /- summary, run 1, was not compacted in the background, so it got the shorter summary/);
});

test("the price limit holds from the first request, and a provider's error does not quote the conversation", async (t) => {
	const { emulator, evaluate } = await startUserWithSession(t);
	const limited = await evaluate([...OPENAI, "--yes", "--max-cost", "0.01"]);
	assert.match(limited.stdout, /Stopped early: the next step would pass the limit/);
	assert.deepEqual([limited.code, emulator.exchanges], [1, []]);

	emulator.fail("turn", { status: 400, body: { error: { message: `Refused input: "${SECRET}"` } } });
	const refused = await evaluate([...OPENAI, "--yes"]);
	assert.match(refused.stdout, /Stopped early: .*Refused input: .*\[…\]/);
});

test("a file that is too short is refused before anything is asked", async (t) => {
	const { home, emulator, evaluate } = await startUser(t);
	home.write(join(home.cwd, "short.jsonl"), { type: "session", version: 3, id: "1" });
	const { code, stderr } = await evaluate([...OPENAI, "--session", "short.jsonl"], { env: { INIT_CWD: home.cwd } });
	assert.match(stderr, /^The conversation is too short/);
	assert.deepEqual([code, emulator.exchanges], [2, []]);
});

test("a provider that wants a reply after every tool result takes a conversation cut in mid-task", async (t) => {
	const { home, evaluate } = await startUser(t);
	const manager = SessionManager.inMemory();
	user(manager, "Begin.");
	assistant(manager, [call("unanswered")]);
	// Only the prompts and the tool calls, as when the user interrupts each step.
	const { halves } = makeConversation(3, 45_000);
	for (const message of halves.flat().filter(({ stopReason }) => stopReason !== "stop")) manager.appendMessage(message);
	const file = home.write("mine.jsonl", textOf(manager));
	const { code, stdout } = await evaluate([
		"--stand-in",
		"--model",
		"mistral/mistral-medium-latest",
		"--session",
		file,
	]);
	assert.equal(code, 0, stdout);
});
