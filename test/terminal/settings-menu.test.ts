import assert from "node:assert/strict";
import { existsSync, lstatSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { initTheme, ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { parse } from "jsonc-parser";
import { writeSetting } from "../../src/settings/write.ts";
import { CHECKOUT, EXTENSION, lacksTmux, runPi, startHome, TerminalPi } from "../support/cli.ts";
import { startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";

const FILE = "pi-provider-compaction.json";
const [DOWN, ENTER, ESCAPE] = ["\u001b[B", "\r", "\u001b"];
const fileOf = (home) => readFileSync(join(home.agentDir, FILE), "utf8");

/** Runs the command as the terminal UI would, and returns a way to press keys in what it shows. */
async function openMenu(pi) {
	initTheme("dark");
	let component = null;
	const plain = { fg: (_colour, text) => text, bold: (text) => text };
	const custom = (create) =>
		new Promise((close) => {
			component = create({ requestRender() {} }, plain, {}, close);
		});
	const runner = pi.session.extensionRunner;
	runner.setUIContext({ ...runner.getUIContext(), custom }, "tui");
	let hasEnded = false;
	const command = pi.command("settings").finally(() => (hasEnded = true));
	await until(() => component || hasEnded);

	const screen = () => stripVTControlCharacters(component.render(400).join("\n"));
	function choose(label) {
		for (let presses = 0; !screen().includes(`→ ${label}`); presses++) {
			assert.ok(presses < 20, `${label} is not in:\n${screen()}`);
			component.handleInput(DOWN);
		}
		component.handleInput(ENTER);
	}
	return {
		choose,
		shows: (pattern) => until(() => pattern.test(screen())).catch(() => assert.match(screen(), pattern)),
		enter(label, text) {
			choose(label);
			for (const key of [...text, ENTER]) component.handleInput(key);
		},
		close() {
			component?.handleInput(ESCAPE);
			return command;
		},
	};
}

test("a change is saved beside the comments, and is in force at once", async (t) => {
	const before = '// Mine\n{\n  "maxRetries": 5, // plenty\n  "notify": false // quiet\n}\n';
	const pi = await startPi(t, { prepare: (home) => home.write(FILE, before) });
	await pi.chat();
	const menu = await openMenu(pi);
	menu.choose("protocol");
	menu.choose("summary");
	menu.enter("maxRetries", "3");
	assert.match(await menu.close(), /Saved in .*\nprotocol is "summary" for all providers.\nmaxRetries is 3 for all/);
	assert.equal(fileOf(pi.home), before.replace("5", "3").replace("{\n", '{\n  "protocol": "summary",\n'));

	assert.ok((await pi.compact()).fromHook);
	assert.deepEqual(pi.emulator.all("native"), []);
});

test("a value can be for this provider alone, and can be unset again", async (t) => {
	const pi = await startPi(t, { settings: { maxRetries: 5 } });
	const menu = await openMenu(pi);
	menu.choose("change for");
	await menu.shows(/change for +openai.*maxRetries +not set \(5\)/s);
	menu.enter("compactAt", "200k");
	menu.enter("maxRetries", "0");
	menu.choose("recall");
	await menu.shows(/recall is false for openai/);
	const openai = { compactAt: "200k", maxRetries: 0, recall: false };
	assert.deepEqual(JSON.parse(fileOf(pi.home)), { maxRetries: 5, providers: { openai } });

	menu.choose("recall");
	menu.choose("recall");
	menu.enter("compactAt", "");
	await menu.close();
	assert.deepEqual(JSON.parse(fileOf(pi.home)), { maxRetries: 5, providers: { openai: { maxRetries: 0 } } });
});

test("a wrong value is explained and not saved", async (t) => {
	const pi = await startPi(t);
	const menu = await openMenu(pi);
	menu.enter("maxRetries", "99");
	await menu.shows(/maxRetries +not set \(2\).*Not saved: maxRetries must be a whole number from 0 to 10/s);
	assert.equal(await menu.close(), undefined);
	assert.ok(!existsSync(join(pi.home.agentDir, FILE)));
});

test("it says when a project, a narrower scope or the environment overrides a change", async (t) => {
	const prepare = (home) => {
		home.write(join(home.cwd, ".pi", FILE), { recall: true });
		new ProjectTrustStore(home.agentDir).set(home.cwd, true);
	};
	const settings = { providers: { openai: { enabled: true }, anthropic: { prepareAhead: true } } };
	const pi = await startPi(t, { settings, prepare, env: { PI_PROVIDER_COMPACTION_NOTIFY: "0" } });
	const menu = await openMenu(pi);
	for (const key of ["enabled", "prepareAhead", "recall", "notify"]) menu.choose(key);
	const [, enabled, prepareAhead, recall, notify] = (await menu.close()).split("\n");
	assert.match(enabled, /Here "providers.openai" in .* overrides it with true/);
	assert.doesNotMatch(prepareAhead, /overrides/);
	assert.ok(recall.includes(`Here ${join(pi.home.cwd, ".pi", FILE)} overrides it`), recall);
	assert.match(notify, /Here PI_PROVIDER_COMPACTION_NOTIFY overrides it with false/);
});

test("a file that cannot be parsed is never overwritten, even if it breaks while the menu is open", async (t) => {
	const broken = '{ "notify": true "recall": false }';
	const pi = await startPi(t);
	const menu = await openMenu(pi);
	pi.home.write(FILE, broken);
	menu.choose("enabled");
	await menu.shows(/Not saved: it is not JSON: line 1 needs a comma/);
	await menu.close();
	assert.match(await (await openMenu(pi)).close(), /Mend .*pi-provider-compaction.json first: it is not JSON: line 1/);
	assert.equal(fileOf(pi.home), broken);
});

test("a file that an edit would damage or miss is left as it is, and a link stays a link", async (t) => {
	const { home } = await startHome(t);
	const change = { scope: "openai", key: "notify", value: true };
	for (const [content, cause] of [
		[Buffer.from("// Größe\n{}", "latin1"), /not in UTF-8/],
		['{ "providers": {}, "providers": {} }', /"providers" is given twice/],
		['{ "providers": [] }', /"providers" must be an object/],
	]) {
		const path = home.write(FILE, content);
		assert.throws(() => writeSetting(path, change), cause);
		assert.deepEqual(readFileSync(path), Buffer.from(content));
	}
	const link = join(home.root, "link.json");
	symlinkSync(home.write(FILE, "// Nothing yet"), link);
	writeSetting(link, change);
	assert.ok(lstatSync(link).isSymbolicLink());
	assert.equal(
		fileOf(home),
		'// Nothing yet\n{\n\t"providers": {\n\t\t"openai": {\n\t\t\t"notify": true\n\t\t}\n\t}\n}\n',
	);
});

test("any edit keeps every comment and every other key", async (t) => {
	const { home } = await startHome(t);
	const keys = ["notify", "recall", "enabled"];
	const gap = fc.constantFrom("", " ", "\n\t", "\r\n  ", " // note, one\n", " // note, one\r\n", "/* note, two */");
	const member = fc.tuple(gap, gap);
	const edit = fc.record({ key: fc.constantFrom(...keys), value: fc.constantFrom(true, undefined) });
	const property = fc.property(fc.array(member, { maxLength: 3 }), gap, edit, (members, end, { key, value }) => {
		const before = `{${members.map(([left, right], index) => `${left}"${keys[index]}": false${right}`).join(",")}${end}}`;
		writeSetting(home.write(FILE, before), { scope: undefined, key, value });
		const [after, errors] = [fileOf(home), []];
		assert.deepEqual({ ...parse(after, errors) }, JSON.parse(JSON.stringify({ ...parse(before), [key]: value })));
		assert.deepEqual(errors, []);
		assert.deepEqual(after.match(/note, \w+/g), before.match(/note, \w+/g));
	});
	await fc.assert(property, { seed: 1, numRuns: 200 });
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
	const { home, cleanUp } = await startHome(t);
	const installed = join(home.root, "pi-provider-compaction");
	symlinkSync(CHECKOUT, installed);
	const terminal = new TerminalPi(home, ["-e", installed], 80);
	cleanUp(() => terminal.stop());
	await terminal.shows(/\[Extensions\]\s+pi-provider-compaction\s/);
	await terminal.submit("/provider-compaction settings");
	await terminal.shows(/→ change for +all providers/);
	for (const key of ["Down", "Enter"]) terminal.press(key);
	await terminal.shows(/enabled is false for all providers/);
	terminal.press("Escape");
	await terminal.shows(/Saved in/);
	assert.deepEqual(JSON.parse(fileOf(home)), { enabled: false });
});
