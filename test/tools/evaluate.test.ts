import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { filesIn, OPENAI, outcomeOf, rightIn, startUser as startAnyUser } from "../support/evaluate.ts";
import { until } from "../support/until.ts";

const startUser = (t, options = {}) => startAnyUser(t, { always: ["--runs", "1", "--tokens", "12000"], ...options });
const CLAUDE = ["--model", "anthropic/claude-opus-5-5"];
const liveResults = ({ liveTest }) => liveTest.map(({ result }) => result);

test("--stand-in says what it is, tells the arms apart, and leaves the user's provider alone", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	const { code, stdout, stderr, results } = await evaluate(["--stand-in", "--compaction-model", "gpt-6-luna"]);
	assert.equal(code, 0, stdout + stderr);
	assert.match(stdout, /^\s*STAND-IN: /);
	assert.equal(results.standIn, true);
	assert.deepEqual(emulator.exchanges, []);

	for (const [worse, better] of [
		["Pi alone", "summary"],
		["summary", "checkpoint"],
		["summary", "summary + recall"],
		["checkpoint", "checkpoint + recall"],
		["checkpoint", "uncompacted"],
	]) {
		assert.ok(rightIn(results, worse) < rightIn(results, better), `${worse} scores below ${better}:\n${stdout}`);
	}
	assert.match(stdout, /\| uncompacted +\| 1 +(\| 12\/12 +){4}\| 48\/48 \| 0 /);
	const { unprompted, prompted } = outcomeOf(results, "summary + recall");
	assert.deepEqual([unprompted.searches, prompted.score.all.right], [8, 48]);
	assert.equal(outcomeOf(results, "summary").unprompted.searches, 0);

	const compactions = (arm) => results.samples.find((sample) => sample.arm === arm).compactions;
	const haveCheckpoints = (arm) => compactions(arm).map(({ checkpointTokens }) => checkpointTokens > 0);
	assert.deepEqual(haveCheckpoints("summary"), [false, false]);
	assert.deepEqual(haveCheckpoints("checkpoint"), [true, true]);
	assert.doesNotMatch(stdout, /not compacted in the background/);
	assert.ok(compactions("summary by gpt-6-luna")[0].dollars < compactions("summary")[0].dollars);
	assert.match(stdout, /- checkpoint by gpt-6-luna is not applicable: on this route gpt-6.2-sol makes its own/);
	assert.deepEqual(liveResults(results), ["passed", "passed", "passed"]);
	assert.match(stderr, /\[7\/8\] summary by gpt-6-luna: compaction 2 of 2/);
});

test("a forgetful model scores low, and fails the live test", async (t) => {
	const { evaluate } = await startUser(t, { character: { summary: 0, checkpoint: 0, unpromptedSearches: 0 } });
	const { code, results } = await evaluate([
		"--model",
		"openai-codex/gpt-6.2-sol",
		"--compaction-model",
		"gpt-6-luna",
		"--yes",
	]);
	assert.equal(rightIn(results, "uncompacted"), 48);
	assert.equal(rightIn(results, "Pi alone"), 0);
	for (const arm of ["summary", "checkpoint", "summary + recall", "checkpoint + recall", "checkpoint by gpt-6-luna"]) {
		// The rules are in the user's own words, which the extension keeps without the model's help.
		assert.equal(rightIn(results, arm), rightIn(results, arm, "rule"), arm);
	}
	assert.deepEqual(liveResults(results), ["failed", "failed", "failed"]);
	assert.equal(code, 1);
});

test("it uses the user's login and thinking level, and neither obeys nor changes anything else of theirs", async (t) => {
	const { home, emulator, temporary, evaluate } = await startUser(t, {
		route: "anthropic",
		pi: { defaultThinkingLevel: "high", defaultTools: ["bash", "write"] },
		settings: { protocol: "none" },
	});
	home.write("AGENTS.md", "PRIVATE-notes");
	home.write("extensions/own.ts", 'throw new Error("it was loaded");');
	const before = filesIn(home.agentDir);

	const env = { TMPDIR: temporary, PI_PROVIDER_COMPACTION_ENABLED: "0" };
	const { code, stdout, stderr, results } = await evaluate([...CLAUDE, "--protocol", "anthropic-compaction"], {
		input: "y\n",
		env,
	});
	assert.equal(code, 0, stdout + stderr);
	assert.deepEqual(liveResults(results), ["passed", "passed", "passed"]);
	assert.deepEqual(filesIn(home.agentDir), before);
	assert.deepEqual(filesIn(temporary), []);

	const turn = emulator.last();
	assert.deepEqual([turn.headers["x-api-key"], turn.effort], ["sk-claude-s3cret", "high"]);
	assert.ok(emulator.exchanges.every(({ raw }) => !raw.includes("PRIVATE-notes")));
	const tools = new Set(emulator.exchanges.flatMap((exchange) => exchange.tools));
	assert.deepEqual([...tools].filter((name) => !name.startsWith("__")).sort(), ["open_file", "recall_history"]);
	const estimate = Number(/Estimate: \$([\d.]+)/.exec(stderr)[1]);
	assert.ok(results.spent.dollars > estimate / 10 && results.spent.dollars < estimate);
});

test("the login is used in place, so a credential that another Pi renews meanwhile is followed", async (t) => {
	const { home, emulator, start } = await startUser(t);
	const release = emulator.hold("turn");
	const { ended } = start([...OPENAI, "--yes", "--max-cost", "0.15"]);
	await until(() => emulator.exchanges.length > 0);
	home.edit("auth.json", (auth) => Object.assign(auth.openai, { key: "sk-alice-renewed-s3cret" }));
	release();
	await ended;
	assert.equal(emulator.last().headers.authorization, "Bearer sk-alice-renewed-s3cret");
});

test("where there is no checkpoint, as for Claude behind a gateway, those arms are not applicable", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	const { code, stdout, results } = await evaluate([...CLAUDE, "--yes"]);
	assert.equal(code, 0, stdout);
	assert.match(stdout, /\| checkpoint \+ recall \| 0 +\| not applicable .*give --protocol anthropic-compaction/s);
	assert.equal(results.samples.length, 4);
	assert.deepEqual(liveResults(results), ["passed", "not applicable", "not applicable"]);
	assert.deepEqual(emulator.all("native"), []);
});

test("a summary is never scored as a checkpoint", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	emulator.fail("native", { status: 404 });
	const { code, stdout, results } = await evaluate([...OPENAI, "--yes"]);
	assert.match(stdout, /- checkpoint, seed 1, is not scored: no checkpoint: .*404/);
	assert.equal(outcomeOf(results, "summary + recall").type, "scored");
	assert.equal(code, 1);
});

test("a checkpoint of a real one's price is made at the second compaction too", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	emulator.sizes.checkpoint = 1500;
	const { stdout, results } = await evaluate([...OPENAI, "--yes"]);
	assert.equal(outcomeOf(results, "checkpoint").type, "scored", stdout);
});

test("a gateway that drops checkpoints fails the live test", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	emulator.dropsCheckpoints = true;
	const { results } = await evaluate(["--model", "gateway/gpt-6.2-sol", "--yes"]);
	assert.deepEqual(liveResults(results), ["passed", "failed", "failed"]);
});

test("it names a price, and sends nothing without a yes", async (t) => {
	const { emulator, evaluate, start } = await startUser(t);
	for (const input of ["n\n", ""]) {
		const { code, stderr } = await evaluate(OPENAI, { input });
		assert.match(stderr, /Estimate: \$\d.*\nIt stops at \$.*\nGo on\? \[y\/N\] \nNothing was spent/);
		assert.equal(code, 1);
	}
	const { child, output, ended } = start(OPENAI, { input: null });
	await until(() => output.stderr.includes("Go on?"));
	child.kill("SIGINT");
	assert.equal((await ended).code, 130);
	assert.deepEqual(emulator.exchanges, []);
});

test("--max-cost stops before a run that would pass it, and within one that costs more than expected", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	const { code, stdout, results } = await evaluate([...OPENAI, "--yes", "--max-cost", "0.15"]);
	assert.match(stdout, /Stopped early: the next step would pass the limit of \$0\.1500/);
	assert.ok(results.samples.length > 0 && results.spent.dollars <= 0.15);
	assert.equal(code, 1);

	const sent = emulator.exchanges.length;
	emulator.fail("turn", { answer: { text: "long ".repeat(100_000) } });
	const overrun = await evaluate([...OPENAI, "--yes", "--max-cost", "0.15"]);
	assert.match(overrun.stdout, /Stopped early: the limit of \$0\.1500 was reached/);
	assert.equal(emulator.exchanges.length, sent + 1);
});

test("Ctrl+C cancels the request under way, and prints what there is", async (t) => {
	const { emulator, start } = await startUser(t);
	emulator.hold("transcript");
	const { child, ended } = start([...OPENAI, "--yes"]);
	await until(() => emulator.all("transcript").length > 0);
	child.kill("SIGINT");
	const { code, stdout, results } = await ended;
	assert.match(stdout, /Stopped early: you interrupted it.*\| uncompacted +\| 1 +\| 100%/s);
	assert.deepEqual([code, results.samples.length], [130, 1]);
});

test("a provider's error prints what there is, without the key that it quotes", async (t) => {
	const { home, emulator, evaluate } = await startUser(t);
	// From the environment, and in no shape that gives it away.
	const key = "sk-a/plain/s3cret";
	rmSync(join(home.agentDir, "auth.json"));
	emulator.fail("transcript", { status: 401, body: { error: { message: `Key ${key} was \u001b[31mrevoked.` } } });
	const { code, stdout } = await evaluate([...OPENAI, "--yes"], { env: { OPENAI_API_KEY: key } });
	assert.match(stdout, /Stopped early: .*Key \[hidden\] was .*revoked.*\| uncompacted +\| 1 +\| 100%/s);
	assert.ok(!stdout.includes("\u001b"));
	assert.ok(!readdirSync(home.agentDir).includes("auth.json"));
	assert.equal(code, 1);
});

test("a run that cannot work is refused before anything is sent", async (t) => {
	const { emulator, evaluate } = await startUser(t);
	for (const [args, message] of [
		[["--model", "openai/no-such-model"], /Pi does not know openai\/no-such-model/],
		[[...OPENAI, "--tokens", "200000"], /Give --tokens 163200 or less/],
		[[...OPENAI, "--compaction-model", "anthropic/claude-opus-5-5"], /--compaction-model must be another model on/],
	]) {
		const { code, stderr } = await evaluate([...args, "--yes"]);
		assert.match(stderr, message);
		assert.equal(code, 2);
	}
	assert.deepEqual(emulator.exchanges, []);
});
