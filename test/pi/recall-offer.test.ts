import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { EXTENSION, lacksTmux, RpcPi, runPi, startHome, TerminalPi, WORK_TOOL } from "../support/cli.ts";
import { assistant, exchange, user } from "../support/history.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { readIn, refusals } from "../support/requests.ts";

const TOOL = "recall_history";
const declares = (request) => request.tools.includes(TOOL);
const isAfter = (request) => request.hasCheckpoint || readIn(request).includes("<history-record>");
const asking = (request) => `calls: ${JSON.stringify([{ name: TOOL, arguments: request }])}`;

/** A session file that Pi alone could have written. Returns the arguments that open it. */
function savedSession(home, { isCompacted = true, text = "Feed the albatross." } = {}) {
	const manager = SessionManager.create(home.cwd, home.root);
	user(manager, text);
	assistant(manager, "Done.");
	exchange(manager, "FACT-1", 8000);
	const kept = exchange(manager, "FACT-2", 8000);
	if (isCompacted) manager.appendCompaction("Some work was done.", kept, 1000);
	return ["--session", manager.getSessionFile(), "--provider", "openai", "--model", "gpt-6.2-sol"];
}

for (const route of ["openai", "anthropic", "completions"]) {
	describe(`on ${route}`, () => {
		test("the tool is absent until a compaction, and declared by the very next request, mid-loop", async (t) => {
			const pi = await startPi(t, { route });
			await pi.work(20, 12_000);
			const turns = pi.emulator.all("turn").filter(({ error }) => !error);
			assert.deepEqual(turns.map(declares), turns.map(isAfter));
			assert.deepEqual([declares(turns[0]), declares(turns.at(-1))], [false, true]);
			for (const { raw } of turns.filter((request) => !isAfter(request))) assert.ok(!raw.includes(TOOL));
			assert.deepEqual(refusals(pi), []);
		});

		test("so it is after a compaction at compactAt, and after an overflow", async (t) => {
			const pi = await startPi(t, { route, settings: { compactAt: 25_000 } });
			await pi.work(14, 12_000);
			assert.ok(pi.compactions[0].details.reason === "compactAt");
			assert.ok(declares(pi.emulator.all("turn").find((request) => !request.error && isAfter(request))));

			await pi.runtime.newSession();
			await pi.chat();
			assert.ok(!declares(pi.emulator.last()));
			const body = {
				error: { code: "context_length_exceeded", message: "prompt is too long: context_length_exceeded" },
			};
			pi.emulator.fail("turn", { status: 400, body }, 1);
			assert.ok(declares(await pi.prompt()));
		});

		test("it follows /tree, /fork, /reload and a restart", async (t) => {
			const { pi } = await startCompacted(t, { route });
			const [early, late] = [pi.branch.findLast(({ message }) => message?.role === "user").id, pi.compactions[0].id];
			await pi.session.navigateTree(early);
			assert.ok(!declares(await pi.prompt()));
			await pi.session.navigateTree(late);
			assert.ok(declares(await pi.prompt()));
			await pi.session.reload();
			assert.ok(declares(await pi.prompt()));
			await pi.restart();
			assert.ok(declares(await pi.prompt()));

			await pi.runtime.fork(pi.branch.findLast(({ message }) => message?.role === "user").id);
			assert.match(readIn(await pi.prompt(asking({ query: "fact-1" }))), /user prompt, .*\nNote FACT-1\./);
			await pi.runtime.fork(early);
			assert.ok(!declares(await pi.prompt()));
		});

		test("a setting or the rollback switch takes it away, also from a branch that had it", async (t) => {
			const { pi } = await startCompacted(t, { route });
			// On OpenAI, Pi withdraws a tool with a note and leaves its declaration in the cached history.
			const isActive = async () => (await pi.prompt()) && pi.session.getActiveToolNames().includes(TOOL);
			assert.ok(await isActive());
			await pi.restart({ env: { PI_PROVIDER_COMPACTION_ENABLED: "0" } });
			assert.ok(!(await isActive()));
			for (const [settings, isOffered] of [
				[{ enabled: false }, true],
				[{ protocol: "none" }, false],
				[{ recall: false }, false],
			]) {
				await pi.restart({ env: {}, between: () => pi.home.write("pi-provider-compaction.json", settings) });
				assert.equal(await isActive(), isOffered, JSON.stringify(settings));
			}
			await pi.chat();
			assert.doesNotMatch((await pi.compact()).summary, /recall_history/);
		});

		test("it joins the tools that another extension sets, and changes none of them", async (t) => {
			const onlyRead = (api) => api.registerCommand("plan", { handler: () => api.setActiveTools(["read"]) });
			const pi = await startPi(t, { route, after: [onlyRead] });
			await pi.session.prompt("/plan");
			await pi.chat();
			await pi.compact();
			assert.deepEqual(pi.session.getActiveToolNames(), ["read", TOOL]);
			await pi.session.prompt("/plan");
			assert.ok(declares(await pi.prompt()));
			assert.deepEqual(pi.session.getActiveToolNames(), ["read", TOOL]);
		});
	});
}

describe("the command line", () => {
	test("--tools and --no-tools decide whether it is offered, and naming it does not bring it early", async (t) => {
		const { home, emulator } = await startHome(t);
		for (const [flags, isCompacted, expected] of [
			[["--tools", `read,${TOOL}`], false, ["read"]],
			[["--tools", `read,${TOOL}`], true, ["read", TOOL]],
			[["--tools", "read"], true, ["read"]],
			[["--no-tools"], true, []],
			[["--exclude-tools", `${TOOL},bash,edit,write`], true, ["read"]],
		]) {
			await runPi(home, [...EXTENSION, ...savedSession(home, { isCompacted }), ...flags, "-p", "Go on."]);
			assert.deepEqual(emulator.last().tools, expected, flags.join(" "));
		}
	});

	test("without a session file it works, and without tools the record does not name it", async (t) => {
		const { home, emulator, cleanUp } = await startHome(t);
		const compacted = async (...flags) => {
			const pi = new RpcPi(home, [...EXTENSION, ...WORK_TOOL, "--no-session", ...flags]);
			cleanUp(() => pi.stop());
			for (const word of ["albatross", "buzzard", "cormorant"]) await pi.prompt(`Feed the ${word}. `.repeat(300));
			return { pi, summary: (await pi.send("compact")).data.summary };
		};
		const { pi, summary } = await compacted();
		assert.match(summary, /recall_history/);
		await pi.prompt(asking({ query: "albatross" }));
		assert.match(readIn(emulator.last()), /user prompt, .*\nFeed the albatross/);
		assert.doesNotMatch((await compacted("--no-tools")).summary, /recall_history/);
	});
});

test("its row in the terminal is two lines, and expands to plain text", { skip: lacksTmux() }, async (t) => {
	const { home, cleanUp } = await startHome(t);
	const text = "An albatross \x1b[2J\x1b]0;taken\x07**flew** by.";
	const pi = new TerminalPi(home, [...EXTENSION, ...savedSession(home, { text }), asking({ query: "albatross" })], 80);
	cleanUp(() => pi.stop());
	await pi.shows(/\n recall_history "albatross" *\n 1 match, ctrl\+o to expand *\n\n.*Done\./s);
	pi.press("C-o");
	await pi.shows(/user prompt, .*\n An albatross \*\*flew\*\* by\./);
	assert.doesNotMatch(pi.tmux("display-message", "-p", "#{pane_title}"), /taken/);
});
