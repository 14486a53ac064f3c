import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { CHECKOUT, CLI, EXTENSION, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";
import { FORMATS, foreignSession } from "../support/foreign-formats.ts";

const LOOP = "Do TASK-1. [step 0 of 20 size 12000]";
const ARGS = [...WORK_TOOL, ...EXTENSION];
const PI = join(CHECKOUT, "node_modules", "@earendil-works", "pi-coding-agent");

async function run(home, program, cli, args) {
	await home.assertOnLoopback();
	const running = promisify(execFile)(program, [cli, ...args], { cwd: home.cwd, env: home.env });
	running.child.stdin.end();
	return running;
}

test("under Bun it compacts, replays and recalls", async (t) => {
	const { home, emulator } = await startHome(t);
	const bun = join(CHECKOUT, "node_modules", ".bin", "bun");
	assert.equal((await run(home, bun, CLI, [...ARGS, "-p", LOOP])).stderr, "");
	const asking = 'calls: [{"name":"recall_history","arguments":{"query":"PAGE-2of20"}}]';
	await run(home, bun, CLI, [...ARGS, "-c", "-p", asking]);
	assertOnCheckpoint(emulator.last(), ["TASK-1", "PAGE-1of20"]);
	assert.match(emulator.last().lines.findLast(({ role }) => role === "tool").text, /result of work.*PAGE-2of20/s);
});

for (const feature of ["RegExp.escape", "globalThis.DisposableStack"]) {
	test(`on a runtime without ${feature}, Pi works as before, and one line says why`, async (t) => {
		const { home, emulator } = await startHome(t);
		const NODE_OPTIONS = `--import=${home.write("older.mjs", `delete ${feature};`)}`;
		const { stderr } = await runPi(home, [...ARGS, "-p", LOOP], { NODE_OPTIONS });
		assert.match(stderr, /^provider-compaction: This is off: this runtime lacks .*Node\.js 26.*\n$/);
		assertOnSummary(emulator.last(), ["TASK-1"]);
	});
}

describe("with a later Pi that has renamed", () => {
	/** A copy of Pi's bundle in which a name is spelt otherwise throughout. */
	function renamedPi(home, pattern, name) {
		const folder = join(home.root, "pi");
		cpSync(join(PI, "dist", "bundle"), join(folder, "dist", "bundle"), { recursive: true });
		cpSync(join(PI, "package.json"), join(folder, "package.json"));
		symlinkSync(join(PI, "dist", "modes"), join(folder, "dist", "modes"));
		symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"));
		const files = readdirSync(join(folder, "dist", "bundle"), { recursive: true }).filter((file) =>
			file.endsWith(".js"),
		);
		const changed = files.filter((file) => {
			const path = join(folder, "dist", "bundle", file);
			const text = readFileSync(path, "utf8");
			return text.search(pattern) >= 0 && (writeFileSync(path, text.replace(pattern, name)) ?? true);
		});
		assert.ok(changed.length > 0);
		return join(folder, "dist", "bundle", "cli.js");
	}

	const NO_RUNNER = /hides its extension runner/;
	for (const [name, notice, pattern = new RegExp(`\\b${name}\\b`, "g"), renamed = `${name}2`] of [
		["ExtensionRunner", NO_RUNNER],
		["handlers", NO_RUNNER],
		["emitBeforeProviderRequest", NO_RUNNER],
		["emitContext", NO_RUNNER],
		["createContext", NO_RUNNER],
		["createCommandContext", NO_RUNNER],
		[
			"the call behind pi.getSettings",
			/hides its settings manager/,
			/settingsManager\.getSettings\(\)/g,
			"settingsManager.settings",
		],
		["getCompactionSettings", /This is off: Pi .* lacks SettingsManager\.getCompactionSettings/],
	]) {
		test(`${name}, Pi starts and compacts, an imported session keeps its tail, and one line says what is lost`, async (t) => {
			const { home, emulator } = await startHome(t);
			const cli = renamedPi(home, pattern, renamed);
			const { options, facts } = foreignSession(FORMATS["algal 1"]);
			const manager = SessionManager.create(home.cwd, home.root);
			options.seed(manager, emulator);

			const { stderr } = await run(home, process.execPath, cli, [
				...ARGS,
				"--session",
				manager.getSessionFile(),
				"-p",
				LOOP,
				"recall",
			]);
			assert.equal(stderr.match(new RegExp(notice, "g"))?.length, 1, stderr);
			assert.doesNotMatch(stderr, /error/i);
			assert.deepEqual(emulator.rejected(), []);
			for (const { lines } of [emulator.exchanges[0], emulator.last()]) {
				assert.deepEqual(
					facts.filter((fact) => !JSON.stringify(lines).includes(fact)),
					[],
				);
			}
			const saved = SessionManager.open(manager.getSessionFile()).getBranch();
			assert.equal(saved.filter(({ type }) => type === "compaction").length, 2);
		});
	}
});

test("with two copies installed, Pi starts and one of them works", async (t) => {
	const { home, emulator } = await startHome(t);
	const { stderr } = await runPi(home, [...WORK_TOOL, "-e", CHECKOUT, ...EXTENSION, "-p", LOOP]);
	assert.match(stderr, /^provider-compaction: This is off: it is installed twice.*\n$/);
	assertOnCheckpoint(emulator.last(), ["TASK-1"]);
});
