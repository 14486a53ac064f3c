import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const waiting = [];
let free = availableParallelism();

/**
 * Runs a script of this folder with JSON in and out, at most one for each core. Each Pi needs a process of its own,
 * since it takes over the environment and the clock.
 */
export async function inProcess(script, input) {
	if (free-- <= 0) await new Promise((resolve) => waiting.push(resolve));
	try {
		const args = ["--expose-gc", ...process.execArgv, join(import.meta.dirname, script)];
		const running = promisify(execFile)(process.execPath, args);
		running.child.stdin.end(JSON.stringify(input));
		return JSON.parse((await running).stdout);
	} finally {
		free++;
		waiting.shift()?.();
	}
}

export class ReplayFailed extends Error {}

export async function throughPi(conversation, setup) {
	const account = await inProcess("replay-process.ts", { conversation, setup });
	const { route, alone } = setup;
	if (account.failure)
		throw new ReplayFailed(`A replay on ${route}${alone ? ", with Pi alone," : ""} stopped: ${account.failure}`);
	return account;
}
