import assert from "node:assert/strict";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { initTheme, ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import { CHECKOUT, EXTENSION, lacksTmux, runPi, startHome, TerminalPi } from "../support/cli.ts";
import { startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";

const FILE = "pi-provider-compaction.json";
const [DOWN, ENTER, ESCAPE, ERASE_LINE] = ["\u001b[B", "\r", "\u001b", "\u0015"];
/** Pi's own defaults on a window of 272k: it compacts at 255,616 tokens, and the least size that works is 60,000. */
const USUAL = { window: 272_000, pi: { compaction: { reserveTokens: 16_384, keepRecentTokens: 20_000 } } };
const fileOf = (home) => readFileSync(join(home.agentDir, FILE), "utf8");
const settingsOf = (home) => JSON.parse(fileOf(home));

/** Runs the command as the terminal UI would, and returns a way to press keys in what it shows. */
async function openMenu(pi) {
	initTheme("dark");
	let component = null;
	const tui = { requestRender() {}, terminal: { rows: 24 } };
	const custom = (create) =>
		new Promise((close) => {
			component = create(tui, { fg: (_colour, text) => text }, { matches: () => false }, close);
		});
	const runner = pi.session.extensionRunner;
	runner.setUIContext({ ...runner.getUIContext(), custom }, "tui");
	let hasEnded = false;
	const command = pi.command("settings").finally(() => (hasEnded = true));
	await until(() => component || hasEnded);

	const render = (columns = 400) => component.render(columns).join("\n");
	const screen = (columns) => stripVTControlCharacters(render(columns));
	const press = (...keys) => {
		for (const key of keys) component.handleInput(key);
	};
	function moveTo(label) {
		for (let presses = 0; !screen().includes(`→ ${label}`); presses++) {
			assert.ok(presses < 100, `${label} is not in:\n${screen()}`);
			press(DOWN);
		}
	}
	return {
		render,
		screen,
		press,
		moveTo,
		choose(...labels) {
			for (const label of labels) {
				moveTo(label);
				press(ENTER);
			}
		},
		shows: (pattern) => assert.match(screen(), pattern),
		enter: (text) => press(ERASE_LINE, ...text, ENTER),
		close() {
			component?.handleInput(ESCAPE);
			return command;
		},
	};
}

test("a change is saved beside the comments, and is in force once the menu closes", async (t) => {
	const before = '// Mine\n{\n  "maxRetries": 5, // plenty\n  "notify": false // quiet\n}\n';
	const pi = await startPi(t, { prepare: (home) => home.write(FILE, before) });
	await pi.chat();
	const menu = await openMenu(pi);
	menu.choose("Retry a failed request", "3 times");
	assert.equal(fileOf(pi.home), before.replace("5", "3"));
	menu.choose("Checkpoint protocol", "summary");
	assert.match(await menu.close(), /Saved in .*\nRetry .*: 3 times, for all providers.\n.*: summary, for openai.$/);

	assert.ok((await pi.compact()).fromHook);
	assert.deepEqual(pi.emulator.all("native"), []);
});

test("it starts with the ways to save money, and a row opens on its present value", async (t) => {
	const settings = {
		compactAt: "200k",
		compactWhenIdle: "45%",
		requestTimeoutMs: 90_000,
		compactionModel: "gpt-6-luna",
	};
	const pi = await startPi(t, { ...USUAL, settings });
	const menu = await openMenu(pi);
	menu.shows(/once\. *\n→ Compact sooner +at 200,000 tokens\n +Compact over a break +above 45% \(122,400 tokens\)/);
	for (const [row, value] of [
		["Compact sooner", "at 200,000 tokens"],
		["Compact over a break", "above 45% (122,400 tokens)"],
		["Model that compacts", "gpt-6-luna (as for all)"],
		["Time limit", "90 seconds"],
		["Retry a failed request", "2 times (default)"],
	]) {
		menu.choose(row);
		assert.ok(menu.screen().includes(`→ ${value}`), menu.screen());
		menu.press(ENTER);
	}
	menu.choose("Compact sooner", "another size");
	menu.shows(/> 200k/);
	menu.press(ESCAPE, ESCAPE);
	assert.equal(await menu.close(), undefined);
	assert.deepEqual(settingsOf(pi.home), settings);
});

test("a value can be for this provider alone, and can be unset again", async (t) => {
	const pi = await startPi(t, { ...USUAL, settings: { maxRetries: 5 } });
	const menu = await openMenu(pi);
	menu.choose("Settings shown are for", "Compact sooner", "at 150,000 tokens", "Let the model search");
	menu.moveTo("Retry");
	menu.shows(/settings for openai.*Retry a failed request +5 times \(as for all\)/s);
	menu.choose("Retry", "0 times");
	const openai = { compactAt: 150_000, maxRetries: 0, recall: false };
	assert.deepEqual(settingsOf(pi.home), { maxRetries: 5, providers: { openai } });

	menu.choose("Let the model search", "Let the model search", "Compact sooner", "off (default)");
	await menu.close();
	assert.deepEqual(settingsOf(pi.home), { maxRetries: 5, providers: { openai: { maxRetries: 0 } } });
});

test("what would do nothing is refused with the fix, and stays there to be corrected", async (t) => {
	const pi = await startPi(t, USUAL);
	const menu = await openMenu(pi);
	for (const [row, other, text, message] of [
		["Compact sooner", "another size", "200", /200 tokens leave no room to work; for 200,000, write 200k.*> 200/s],
		["Compact sooner", "another size", "255,616", /Pi already compacts at 255,616 tokens; choose a smaller size/],
		["Compact over a break", "another size", "0.6", /for a share of the window, write 60%/],
		["Model that compacts", "type its name", "gpt-6-lona", /Not saved: gpt-6-lona is not .*nearest is gpt-6-luna/],
		["Retry", "another number", "99", /from 0 to 10/],
	]) {
		menu.choose(row, other);
		menu.enter(text);
		menu.shows(message);
		menu.press(ESCAPE, ESCAPE);
	}
	assert.ok(!existsSync(join(pi.home.agentDir, FILE)));

	menu.choose("Compact sooner", "another size");
	menu.enter("200");
	menu.press(...",000", ENTER);
	menu.choose("Model that compacts", "gpt-6-luna");
	await menu.close();
	assert.deepEqual(settingsOf(pi.home), {
		compactAt: 200_000,
		providers: { openai: { compactionModel: "gpt-6-luna" } },
	});
});

test("instructions are edited in place, and a text that is too long is not lost", async (t) => {
	const pi = await startPi(t, { settings: { instructions: "Keep ticket numbers." } });
	const menu = await openMenu(pi);
	menu.choose("Instructions");
	const pasted = "x".repeat(3981);
	menu.press("\n", `\u001b[200~${pasted}\u001b[201~`, ENTER);
	menu.shows(/Not saved: that is too long; cut 2 of its characters/);
	menu.press("\u007f", "\u007f", ENTER);
	assert.deepEqual(settingsOf(pi.home), { instructions: `Keep ticket numbers.\n${pasted.slice(2)}` });
	menu.shows(/Instructions +"Keep ticket numbers. x+…/);
	await menu.close();
});

test("instructions are text wherever the menu shows them", async (t) => {
	const instructions = "a\u001b]0;title\u0007b\u001b[2Jc\u202ed\u009be";
	const pi = await startPi(t, { settings: { instructions, providers: { openai: { instructions } } } });
	const menu = await openMenu(pi);
	menu.moveTo("Instructions");
	menu.shows(/Instructions +"abcd.*overrides it with "abcd/s);
	const overview = menu.render();
	menu.press(ENTER);
	menu.shows(/abcd/);
	assert.doesNotMatch(overview + menu.render(), /title|\[2J|\u202e|\u009b/);
	menu.press(ESCAPE);
	await menu.close();
	assert.equal(settingsOf(pi.home).instructions, instructions);
});

test("it says when a project, a narrower scope or the environment overrides a change", async (t) => {
	const prepare = (home) => {
		home.write(join(home.cwd, ".pi", FILE), { recall: true });
		new ProjectTrustStore(home.agentDir).set(home.cwd, true);
	};
	const settings = { providers: { openai: { enabled: true }, anthropic: { prepareAhead: true } } };
	const pi = await startPi(t, { settings, prepare, env: { PI_PROVIDER_COMPACTION_NOTIFY: "0" } });
	const menu = await openMenu(pi);
	menu.choose("Compact with this", "Prepare in the background", "Let the model search", "Report each");
	const [, enabled, prepareAhead, recall, notify] = (await menu.close()).split("\n");
	assert.match(enabled, /Here "providers.openai" in your file overrides it with on/);
	assert.doesNotMatch(prepareAhead, /overrides/);
	assert.ok(recall.includes(`Here ${join(pi.home.cwd, ".pi", FILE)} overrides it`), recall);
	assert.match(notify, /Here PI_PROVIDER_COMPACTION_NOTIFY overrides it with off/);
});

test("a file that cannot be parsed is never overwritten, even if it breaks while the menu is open", async (t) => {
	const broken = '{ "notify": true "recall": false }';
	const pi = await startPi(t);
	const menu = await openMenu(pi);
	pi.home.write(FILE, broken);
	menu.choose("Compact with this");
	menu.shows(/this extension +on \(default\).*Not saved: it is not JSON: line 1 needs a comma/s);
	await menu.close();
	assert.match(await (await openMenu(pi)).close(), /Fix .*pi-provider-compaction.json first: it is not JSON: line 1/);
	assert.equal(fileOf(pi.home), broken);
});

test("every screen fits 80 by 24 above Pi's footer", async (t) => {
	const settings = {
		compactAt: 200,
		compactWhenIdle: "1M",
		compactionModel: "gpt-9",
		instructions: "Word ".repeat(800),
	};
	const menu = await openMenu(await startPi(t, { ...USUAL, settings }));
	const assertFits = () => assert.ok(menu.screen(80).split("\n").length <= 21, menu.screen(80));
	for (let row = 0; row < 15; row++) {
		assertFits();
		menu.press(ENTER);
		assertFits();
		if (!menu.screen().includes("saved at once")) menu.press(ESCAPE);
		menu.press(DOWN);
	}
	menu.shows(/→ Compact sooner/);
	await menu.close();
});

test("without a terminal UI it prints the path", async (t) => {
	const pi = await startPi(t);
	const path = join(pi.home.agentDir, FILE);
	assert.ok((await pi.command("settings")).endsWith(path));
	for (const mode of ["text", "json"]) {
		const { stderr } = await runPi(pi.home, [...EXTENSION, "--mode", mode, "-p", "/provider-compaction settings"]);
		assert.ok(stderr.includes(path), stderr);
	}
});

test("in a terminal, Pi lists the extension by its folder's name and the menu works", {
	skip: lacksTmux(),
}, async (t) => {
	const { home, cleanUp } = await startHome(t, USUAL);
	const installed = join(home.root, "pi-provider-compaction");
	symlinkSync(CHECKOUT, installed);
	const terminal = new TerminalPi(home, ["-e", installed], 80);
	cleanUp(() => terminal.stop());
	await terminal.shows(/\[Extensions\]\s+pi-provider-compaction\s/);
	await terminal.submit("/provider-compaction settings");
	await terminal.shows(/→ Compact sooner +off \(default\)/);
	for (const key of ["Enter", "Up", "Enter", "200,000", "Enter"]) terminal.press(key);
	await terminal.shows(/Compact sooner +at 200,000 tokens/);
	terminal.press("Escape");
	await terminal.shows(/Saved in/);
	assert.deepEqual(settingsOf(home), { compactAt: 200_000 });
});
