import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { CHECKOUT, EXTENSION, runPi, startHome, WORK_TOOL } from "../support/cli.ts";
import { assertOnCheckpoint, assertOnSummary } from "../support/expect.ts";

const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout.trim();
const LOOP = "Do TASK-1. [step 0 of 20 size 12000]";

/** Pi runs npm in the scratch home, where it must still find this machine's registry and cache. */
async function npmSettings() {
	const own = Object.entries(process.env).filter(([name]) => /^npm_config_(?!local_prefix|prefix)|_proxy$/i.test(name));
	const [userconfig, cache] = await Promise.all(
		["userconfig", "cache"].map((key) => run(CHECKOUT, "npm", "config", "get", key)),
	);
	return {
		...Object.fromEntries(own),
		npm_config_userconfig: userconfig,
		npm_config_cache: cache,
		npm_config_prefer_offline: "true",
	};
}

const SOURCES = {
	"the checkout": () => CHECKOUT,

	async "npm pack"(home) {
		const tarball = await run(CHECKOUT, "npm", "pack", "--silent", "--pack-destination", home.root);
		return `npm:pi-provider-compaction@file:${join(home.root, tarball)}`;
	},

	/** The working tree, committed to a new repository and served as static files. */
	async "a git URL"(home, cleanUp) {
		const repository = join(home.root, "repository");
		mkdirSync(repository);
		const files = await run(CHECKOUT, "git", "ls-files", "--cached", "--others", "--exclude-standard");
		for (const file of files.split("\n").filter((name) => existsSync(join(CHECKOUT, name)))) {
			cpSync(join(CHECKOUT, file), join(repository, file));
		}
		const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
		for (const args of [
			["init"],
			["add", "."],
			[...author, "commit", "-m", "Test"],
			["repack", "-d"],
			["update-server-info"],
		]) {
			await run(repository, "git", ...args);
		}
		const server = createServer(({ url }, response) =>
			readFile(join(repository, ".git", url.replace(/^\/user\/package(\.git)?|\?.*/g, ""))).then(
				(content) => response.end(content),
				() => response.writeHead(404).end(),
			),
		);
		await once(server.listen(0, "127.0.0.1"), "listening");
		cleanUp(() => server.close());
		return `http://127.0.0.1:${server.address().port}/user/package.git`;
	},
};

for (const [name, sourceFor] of Object.entries(SOURCES)) {
	test(`installed from ${name}, it reads its settings, compacts and replays, and can be removed`, async (t) => {
		const { home, emulator, cleanUp } = await startHome(t, { route: "gateway", settings: { notify: true } });
		const [source, env] = [await sourceFor(home, cleanUp), await npmSettings()];
		await runPi(home, ["install", source], env);

		const { stderr } = await runPi(home, [...WORK_TOOL, "-p", LOOP]);
		assert.match(stderr, /^provider-compaction: .* to .*, waited .*\n$/);
		await runPi(home, ["-c", "-p", "Go on."]);
		assertOnCheckpoint(emulator.last(), ["TASK-1", "PAGE-1of20"]);

		await runPi(home, ["remove", source], env);
		await runPi(home, ["-c", "-p", "Go on."]);
		assertOnSummary(emulator.last(), ["TASK-1", "PAGE-1of20"]);
	});
}

test("a checkout without its dependencies says to run npm install, and loses nothing", async (t) => {
	const { home, emulator } = await startHome(t, { settings: { notify: true } });
	const copy = join(home.root, "copy");
	for (const name of ["src", "index.ts", "package.json"])
		cpSync(join(CHECKOUT, name), join(copy, name), { recursive: true });
	const { stderr } = await runPi(home, [...WORK_TOOL, "-e", copy, "-p", LOOP]);
	assert.match(stderr, /^(provider-compaction: .*run "npm install" in .*copy.*\n){3}$/);
	assertOnSummary(emulator.last(), ["TASK-1"]);
});

test("a Pi that is too old gets one message, and compacts as before", async (t) => {
	const { home, emulator } = await startHome(t);
	// Pi takes its version from the package folder that this variable names.
	const real = join(CHECKOUT, "node_modules", "@earendil-works", "pi-coding-agent");
	const old = join(home.root, "old-pi");
	cpSync(join(real, "dist", "modes"), join(old, "dist", "modes"), { recursive: true });
	home.write(join(old, "package.json"), {
		...JSON.parse(readFileSync(join(real, "package.json"), "utf8")),
		version: "1.6.0",
	});

	const { stderr } = await runPi(home, [...WORK_TOOL, ...EXTENSION, "-p", LOOP], { PI_PACKAGE_DIR: old });
	assert.match(stderr, /^provider-compaction: This is off: it needs Pi [\d.]+ or later and found 1.6.0.*\n$/);
	assertOnSummary(emulator.last(), ["TASK-1"]);
	assert.deepEqual(emulator.all("native"), []);
});
