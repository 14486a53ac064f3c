import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptModel } from "../../evaluate/stand-in-model.ts";
import { CHECKOUT, startHome } from "./cli.ts";

export const OPENAI = ["--model", "openai/gpt-6.2-sol"];
/** Most of a short run is spent compiling Pi. */
const NODE_COMPILE_CACHE = join(CHECKOUT, "node_modules", ".cache", "compile");
const ORDINARY = { summary: 0.25, checkpoint: 0.5, unpromptedSearches: 4 };

/** A user's home, whose every provider is an emulator with a scripted model. Each run gets `always` as arguments. */
export async function startUser(t, { character = ORDINARY, always = [], ...options } = {}) {
	const { home, emulator } = await startHome(t, { window: 272_000, ...options });
	scriptModel(emulator, character);
	const [temporary, json] = [join(home.root, "tmp"), join(home.root, "results.json")];
	mkdirSync(temporary);

	function start(args, { input = "", env = {} } = {}) {
		const command = ["evaluate/main.ts", ...always, "--json", json, ...args];
		const child = spawn(process.execPath, command, { cwd: CHECKOUT, env: { ...home.env, NODE_COMPILE_CACHE, ...env } });
		t.after(() => child.kill("SIGKILL"));
		if (input !== null) child.stdin.end(input);
		const output = { stdout: "", stderr: "" };
		for (const name of ["stdout", "stderr"]) child[name].on("data", (data) => (output[name] += data));
		const ended = once(child, "close").then(([code]) => {
			const saved = output.stdout ? readFileSync(json, "utf8") : "null";
			assert.doesNotMatch(output.stdout + output.stderr + saved, /s3cret/);
			return { code, ...output, results: JSON.parse(saved) };
		});
		return { child, output, ended };
	}
	return { home, emulator, temporary, start, evaluate: (...args) => start(...args).ended };
}

export const outcomeOf = (results, arm) => results.samples.find((sample) => sample.arm === arm).outcome;
export const rightIn = (results, arm, kind = "all") => outcomeOf(results, arm).unprompted.score[kind].right;

export function filesIn(directory) {
	const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
	return files.map(({ parentPath, name }) => [name, readFileSync(join(parentPath, name), "utf8")]);
}
