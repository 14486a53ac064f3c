import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { EXTENSION, lacksTmux, startHome, TerminalPi, WORK_TOOL } from "../support/cli.ts";
import { exchange } from "../support/history.ts";
import { ledgerOf } from "../support/reports.ts";
import { providerError } from "../support/requests.ts";
import { chinese } from "../support/work-tool.ts";

const ARGS = [...WORK_TOOL, ...EXTENSION];

/** Returns a function that opens the terminal, after closing it if it is open. */
async function startTerminal(t, columns, options) {
	const { home, emulator, cleanUp } = await startHome(t, options);
	let pi: TerminalPi | undefined;
	cleanUp(() => pi?.stop());
	async function open(...args) {
		await pi?.stop();
		pi = new TerminalPi(home, [...ARGS, ...args], columns);
		return pi;
	}
	return { home, emulator, open };
}

const statusLine = (text) => new RegExp(`\\n${text}\\s*$`);
const between = (screen, first, last) => screen.slice(screen.indexOf(first), screen.indexOf(last)).trimEnd();

for (const columns of [80, 200]) {
	describe(`at ${columns} columns`, { skip: lacksTmux() }, () => {
		test("the status line is right straight after a resume, /reload and /fork", async (t) => {
			const { open } = await startTerminal(t, columns);
			await (await open("[step 0 of 15 size 12000]", "First of two.")).shows(/First of two.*Done.*compaction ready/s);

			let pi = await open("-c");
			await pi.shows(statusLine("compaction ready"));
			await pi.submit("[step 0 of 2 size 12000]");
			await pi.shows(/Compacted from.*Done\..*history: checkpoint/s);
			await pi.submit("Last of all.");
			await pi.shows(/Last of all.*Done\./s);

			pi = await open("-c");
			await pi.shows(statusLine("history: checkpoint"));
			await pi.submit("/reload");
			await pi.shows(/Reloaded.*\nhistory: checkpoint\s*$/s);
			await pi.submit("/provider-compaction retire");
			await pi.shows(statusLine("history: summary"));
			// The fork begins before the last prompt, where the checkpoint was not yet retired.
			await pi.submit("/fork");
			await pi.shows(/Fork from Message/);
			pi.press("Enter");
			await pi.shows(statusLine("history: checkpoint"));
		});

		test("fifty compactions take a line each, and long values and excerpts wrap under themselves", async (t) => {
			const compactionModel = `${chinese(120)}/${"a-long-path/".repeat(20)}end`;
			const { home, open } = await startTerminal(t, columns, { route: "codex", settings: { compactionModel } });
			const manager = SessionManager.create(home.cwd, home.root);
			exchange(manager, `OSPREY-1 ${chinese(150)}`, 0);
			const portableUsage = { input: 1_230_000, output: 0, cacheRead: 0, cacheWrite: 0, cost: { total: 12.5 } };
			const times = { elapsedMs: 90_000, waitedMs: 45_000 };
			const ours = { format: "pi-provider-compaction", version: 1, readFiles: [], modifiedFiles: [], ...times };
			for (let count = 0; count < 50; count++) {
				const details = { ...ours, portableUsage, reason: "threshold", tokensAfter: 36_400 };
				manager.appendCompaction("Summary.", exchange(manager, "FACT-1", 0), 983_000, details, true);
			}
			const pi = await open("--session", manager.getSessionFile(), "--model", "openai-codex/gpt-6.2-sol");
			await pi.shows(/history: summary/);

			await pi.submit("/provider-compaction status");
			await pi.shows(/all others are defaults/);
			const { screen } = pi;
			const rows = ledgerOf(screen);
			assert.deepEqual(rows.at(-1), ["50", "summary", "threshold", "983k", "36.4k", "45.0 s", "$12.50"], screen);
			assert.match(screen, /\n +49 .*\n +50 .*\n +Total +50 compactions, \$625\.00\n/);
			const [, ...wrapped] = between(screen, "Other model", "Prepared").split("\n");
			assert.ok(wrapped.length >= 2 && wrapped.every((line) => /^ {17}\S/.test(line)), screen);
			assert.ok(wrapped.join("").replaceAll(" ", "").includes(compactionModel.slice(100)), screen);
			for (const line of between(screen, "Settings", "all others").split("\n").slice(1)) assert.match(line, /^ {17}/);

			await pi.submit("/provider-compaction search OSPREY-1");
			await pi.shows(/Note OSPREY-1/);
			const excerpt = pi.screen
				.slice(pi.screen.indexOf("Note OSPREY-1"))
				.match(/^.*狐狸.*$/gm)
				.slice(1);
			assert.ok(
				excerpt.length === (columns === 80 ? 1 : 0) && excerpt.every((line) => /^ {3}\S/.test(line)),
				pi.screen,
			);
		});

		test("a full page of search hits leaves the best one on the screen", async (t) => {
			const pi = await (await startTerminal(t, columns)).open("[step 0 of 20 size 12000]");
			await pi.shows(/Done\..*history: checkpoint/s);
			await pi.submit("/provider-compaction search fox");
			await pi.shows(/provider-compaction: .*\n \[\w+\] result of work.*\n {3}.*fox(.*\n)+ There are more matches/);
		});

		test("the notice of what compactAt could save outlasts the next command", async (t) => {
			const { open } = await startTerminal(t, columns, { route: "codex", window: 500_000 });
			const pi = await open("[step 0 of 10 size 120000]");
			await pi.shows(/passed 272,000 tokens/);
			await pi.submit("/provider-compaction status");
			await pi.shows(/passed 272,000 tokens.*Could save/s);
		});

		test("after a compactAt compaction, notices from before and after the redraw are each shown once", async (t) => {
			const settings = { compactAt: 30_000, notify: true, compactionModel: "gpt-9" };
			const { emulator, open } = await startTerminal(t, columns, { settings });
			emulator.fail("native", providerError(400, "Refused."));
			const pi = await open("[step 0 of 9 size 12000]", "[step 0 of 1 size 4000]");
			await pi.shows(/PAGE-1of1.*Done\..*compaction ready/s);
			await pi.submit("[step 0 of 1 size 8000]");
			await pi.shows(/Compacted into.*Done\./s);
			await sleep(300);
			const shown = ["gpt-9", "Refused", "Compacted into"].map((text) => pi.screen.split(text).length - 1);
			assert.deepEqual(shown, [1, 1, 1], pi.screen);
		});
	});
}
