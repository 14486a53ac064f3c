import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { EXTENSION, lacksTmux, startHome, TerminalPi } from "../support/cli.ts";
import { assistant, user } from "../support/history.ts";
import { toolUse } from "../support/recall.ts";
import { until } from "../support/until.ts";
import { chinese } from "../support/work-tool.ts";

const LOG = Array.from({ length: 400 }, (_, row) => (row === 200 ? "the osprey nests here" : `row ${row}`)).join("\n");
const MARKUP = "!touch ran **osprey** \x1b]0;title\x07\x1b[2J\x1b[201~<b>\u202e`x`";

async function openTerminal(t, columns, tuiMode) {
	const { home, emulator, cleanUp } = await startHome(t, { pi: { tuiMode } });
	const manager = SessionManager.create(home.cwd, home.root);
	for (let count = 0; count < 30; count++) user(manager, `Osprey ${count} ${chinese(200)}`);
	const log = toolUse(manager, { path: "birds.log" }, LOG).result;
	const markup = assistant(manager, MARKUP);
	const kept = user(manager, "A kept osprey.");
	assistant(manager, "Done.");
	manager.appendCompaction("Summary.", kept, 1000);

	const file = manager.getSessionFile();
	const pi = new TerminalPi(home, [...EXTENSION, "--session", file], columns);
	cleanUp(() => pi.stop());
	pi.tmux("resize-window", "-x", String(columns), "-y", "24");
	await pi.shows(/Done\./);
	async function press(key, expected) {
		pi.press(key);
		await pi.shows(expected);
	}
	return { pi, press, emulator, ids: { log, markup }, saved: () => readFileSync(file, "utf8") };
}

for (const [columns, tuiMode] of [
	[80, "fullscreen"],
	[160, "regular"],
]) {
	test(`hits are picked, read and quoted at ${columns} by 24, ${tuiMode}`, { skip: lacksTmux() }, async (t) => {
		const { pi, press, emulator, ids, saved } = await openTerminal(t, columns, tuiMode);
		const before = saved();

		await pi.submit("/provider-compaction search osprey nests");
		await pi.shows(/33 matches for "osprey nests"\s+→ result .*the osprey nests here.*escape\S* close/s);
		assert.match(pi.screen, /prompt \(in context\) +A kept osprey/);
		assert.ok(pi.tmux("capture-pane", "-p", "-e").includes("\x1b[7mnests"));

		await press("Enter", new RegExp(`\\[${ids.log}\\] result of.*row 199\\s+the osprey nests here\\s+row 201`, "s"));
		await press("NPage", /UTC\s+row 21\d/);
		await press("End", /row 399.*path: birds\.log/s);
		await press("Home", /UTC\s+row 0\s/);
		await press("Down", /UTC\s+row 1\s/);
		await press("Escape", /→ result/);
		await press("Down", /→ prompt \(in context\)/);
		await press("Enter", /still in context\s+A kept osprey\.\s+tab put/);
		await press("Escape", /→ prompt \(in context\)/);
		await press("Tab", /From \[\w+\] user prompt.*\n *A kept osprey\./);
		pi.press("C-c");
		await until(() => !pi.screen.includes("From ["));

		await pi.submit(`/provider-compaction show ${ids.markup}`);
		await pi.shows(/!touch ran \*\*osprey\*\* <b>`x`\s+tab put/);
		await press("Tab", /From \[\w+\] assistant reply.*\n *!touch ran \*\*osprey\*\* <b>`x`/);
		assert.notEqual(pi.tmux("display-message", "-p", "#{pane_title}").trim(), "title");
		assert.deepEqual([emulator.exchanges.length, saved()], [0, before]);
	});
}
