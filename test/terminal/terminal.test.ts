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
const NEAR_THE_LIMIT = "[step 0 of 1 size 144000]";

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

for (const columns of [80, 160]) {
	describe(`at ${columns} columns`, { skip: lacksTmux() }, () => {
		test("the status line is right straight after a resume, /reload and /fork", async (t) => {
			const { open } = await startTerminal(t, columns);
			await (await open("[step 0 of 3 size 12000]", NEAR_THE_LIMIT)).shows(/PAGE-1of1.*Done.*compaction ready/s);

			let pi = await open("-c");
			await pi.shows(statusLine("compaction ready \\d+k/\\d+k"));
			await pi.submit("[step 0 of 2 size 12000]");
			await pi.shows(/PAGE-2of2.*Done\..*history: checkpoint/s);
			await pi.submit("Last of all.");
			await pi.shows(/Last of all.*Done\./s);

			pi = await open("-c");
			await pi.shows(statusLine("history: checkpoint"));
			await pi.submit("/reload");
			await pi.shows(/Reloaded.*\nhistory: checkpoint\s*$/s);
			await pi.submit("/provider-compaction retire");
			await pi.shows(/Retire the checkpoint\?/);
			pi.press("Escape");
			await pi.shows(/stays in use.*history: checkpoint/s);
			await pi.submit("/provider-compaction retire");
			await pi.shows(/Retire the checkpoint\?/);
			pi.press("Enter");
			await pi.shows(statusLine("history: summary"));
			// The fork begins before the last prompt, where the checkpoint was not yet retired.
			await pi.submit("/fork");
			await pi.shows(/Fork from Message/);
			pi.press("Enter");
			await pi.shows(statusLine("history: checkpoint"));
		});

		test("the ledger has a line for each compaction and wraps long values under themselves, and status cuts them", async (t) => {
			const compactionModel = `${chinese(120)}/${"a-long-path/".repeat(20)}end`;
			const { home, open } = await startTerminal(t, columns, { route: "codex", settings: { compactionModel } });
			const manager = SessionManager.create(home.cwd, home.root);
			const portableUsage = { input: 1_230_000, output: 0, cacheRead: 0, cacheWrite: 0, cost: { total: 12.5 } };
			const times = { elapsedMs: 90_000, waitedMs: 45_000 };
			const ours = { format: "pi-provider-compaction", version: 1, readFiles: [], modifiedFiles: [], ...times };
			for (let count = 0; count < 20; count++) {
				const details = { ...ours, portableUsage, reason: "threshold", tokensAfter: 36_400 };
				manager.appendCompaction("Summary.", exchange(manager, "FACT-1", 0), 983_000, details, true);
			}
			const pi = await open("--session", manager.getSessionFile(), "--model", "openai-codex/gpt-6.2-sol");
			await pi.shows(/history: summary/);

			await pi.submit("/provider-compaction ledger");
			await pi.shows(/Unused work/);
			const { screen } = pi;
			const rows = ledgerOf(screen);
			assert.deepEqual(rows.at(-1), ["20", "summary", "threshold", "983k", "36.4k", "45.0 s", "$12.50"], screen);
			assert.match(screen, /\n +19 .*\n +20 .*\n +Total +20 compactions, \$250\.00\n/);
			const [, ...wrapped] = between(screen, "Other model", " #   Form").split("\n");
			assert.ok(wrapped.length >= 2 && wrapped.every((line) => /^ {17}\S/.test(line)), screen);
			assert.ok(wrapped.join("").replaceAll(" ", "").includes(compactionModel.slice(100)), screen);

			await pi.submit("/provider-compaction status");
			await pi.shows(/More +\/provider/);
			const status = /provider-compaction: Working.*More/s.exec(pi.screen)[0];
			assert.ok(status.split("\n").length <= 12 && status.includes("…"), status);
		});

		test("the report of check stays above what follows it, once, and help is no warning", async (t) => {
			const pi = await (await startTerminal(t, columns)).open("Hello.");
			await pi.shows(/Done\./);
			const timesShown = () => pi.screen.split("The check passed").length - 1;
			for (const [command, shown] of [
				["check", /Recall +passed/],
				["status", /Recall +passed.*Working\./s],
				["help", /Recall +passed.*List these commands/s],
			]) {
				await pi.submit(`/provider-compaction ${command}`);
				await pi.shows(shown);
				assert.equal(timesShown(), 1);
			}
			assert.doesNotMatch(pi.screen, /Warning: provider-compaction/);

			await pi.submit("Go on.");
			await pi.shows(/Go on.*Done\./s);
			await pi.submit("/provider-compaction status");
			await pi.shows(/Go on.*Working\./s);
			assert.equal(timesShown(), 1);
		});

		test("the status line shows the distance to compactAt, and otherwise none while the limit is far", async (t) => {
			const { home, open } = await startTerminal(t, columns, { window: 1_000_000 });
			let pi = await open("[step 0 of 1 size 400000]");
			await pi.shows(/Done\./);
			await pi.submit("/provider-compaction status");
			await pi.shows(/Working\./);
			assert.doesNotMatch(pi.screen, /\dk\/\d+k/);

			home.write("pi-provider-compaction.json", { compactAt: "200k" });
			pi = await open("-c", "Go on.");
			await pi.shows(statusLine("10\\dk/200k"));
		});

		test("the advice on paying less outlasts the next command", async (t) => {
			const { open } = await startTerminal(t, columns, { route: "codex", window: 500_000 });
			const pi = await open("[step 0 of 10 size 120000]");
			await pi.shows(/passed 272k tokens/);
			await pi.submit("/provider-compaction status");
			await pi.shows(/passed 272k tokens.*Working\./s);
		});

		test("after a compactAt compaction, notices from before and after the redraw are each shown once", async (t) => {
			const settings = { compactAt: 30_000, notify: true, compactionModel: "gpt-9" };
			const { emulator, open } = await startTerminal(t, columns, { settings });
			emulator.fail("native", providerError(400, "Refused."));
			const pi = await open("[step 0 of 9 size 12000]", "[step 0 of 1 size 4000]");
			await pi.shows(/PAGE-1of1.*Done\..*compaction ready/s);
			await pi.submit("[step 0 of 1 size 8000]");
			await pi.shows(/tokens, waited.*Done\./s);
			await sleep(300);
			const shown = ["gpt-9", "Refused", "tokens, waited"].map((text) => pi.screen.split(text).length - 1);
			assert.deepEqual(shown, [1, 1, 1], pi.screen);
		});
	});
}
