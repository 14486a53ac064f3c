import { execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { Emulator } from "../emulator/index.ts";
import { Home } from "./home.ts";
import { until } from "./until.ts";

export const CHECKOUT = join(import.meta.dirname, "..", "..");
export const CLI = join(CHECKOUT, "node_modules", "@earendil-works", "pi-coding-agent", "dist", "bundle", "cli.js");
export const WORK_TOOL = ["-e", join(import.meta.dirname, "work-tool.ts")];
export const ENTRY_FILE = join(import.meta.dirname, "extension.ts");
export const EXTENSION = ["-e", ENTRY_FILE];

/** An emulator and a scratch home for one test. What `cleanUp` is given runs before they are removed. */
export async function startHome(t, options = {}) {
	const emulator = await Emulator.start();
	const home = new Home(emulator, options);
	const steps = [];
	t.after(async () => {
		try {
			for (const step of steps) await step();
		} finally {
			emulator.close();
			home.remove();
		}
	});
	return { home, emulator, cleanUp: (step) => steps.push(step) };
}

/** Runs Pi's CLI to its end. It rejects unless the exit code is 0. */
export async function runPi(home, args, env = {}) {
	await home.assertOnLoopback();
	const running = promisify(execFile)(process.execPath, [CLI, ...args], {
		cwd: home.cwd,
		env: { ...home.env, ...env },
	});
	running.child.stdin.end();
	return running;
}

/** Pi's CLI in RPC mode. */
export class RpcPi {
	events = [];
	#requests = 0;
	#waiting = new Set();
	#checked;

	constructor(home, args) {
		const options = { cwd: home.cwd, env: home.env, stdio: ["pipe", "pipe", "inherit"] };
		this.#checked = home.assertOnLoopback();
		this.child = spawn(process.execPath, [CLI, "--mode", "rpc", ...args], options);
		this.exited = once(this.child, "exit");
		createInterface({ input: this.child.stdout }).on("line", (line) => {
			const event = JSON.parse(line);
			this.events.push(event);
			for (const notify of this.#waiting) notify(event);
		});
	}

	get notices() {
		return this.events.filter((event) => event.method === "notify").map((event) => event.message);
	}

	next(isWanted) {
		const { promise, resolve, reject } = Promise.withResolvers();
		const notify = (event) => isWanted(event) && resolve(event);
		this.#waiting.add(notify);
		this.exited.then(() => reject(new Error("Pi has exited")));
		return promise.finally(() => this.#waiting.delete(notify));
	}

	/** Resolves with Pi's response, successful or not. */
	async send(type, fields = {}) {
		await this.#checked;
		const id = String(++this.#requests);
		this.child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
		return this.next((event) => event.type === "response" && event.id === id);
	}

	async prompt(message) {
		await Promise.all([this.next((event) => event.type === "agent_settled"), this.send("prompt", { message })]);
	}

	async stop() {
		this.child.stdin.end();
		return (await this.exited)[0];
	}
}

/** A reason to skip a test of the terminal. CI may skip nothing, so there the test runs and fails. */
export function lacksTmux() {
	return !process.env.CI && spawnSync("tmux", ["-V"]).status !== 0 && "tmux is not installed";
}

/** Pi's terminal UI, in a tmux server of its own. */
export class TerminalPi {
	constructor(home, args, columns = 120) {
		this.home = home;
		const socket = join(home.root, "tmux");
		this.tmux = (...words) => execFileSync("tmux", ["-u", "-S", socket, ...words], { env: home.env, encoding: "utf8" });
		this.tmux("new-session", "-d", "-x", String(columns), "-y", "60", "-c", home.cwd, process.execPath, CLI, ...args);
	}

	get screen() {
		return this.tmux("capture-pane", "-p");
	}

	type(text) {
		this.tmux("send-keys", "-l", text);
	}

	press(key) {
		this.tmux("send-keys", key);
	}

	/** The trailing space closes a completion list, which would otherwise take the Enter. */
	async submit(text) {
		await this.home.assertOnLoopback();
		this.type(`${text} `);
		await until(() => this.screen.includes(text.slice(-12)) && !this.screen.includes("→"));
		this.press("Enter");
	}

	shows(pattern) {
		return until(() => pattern.test(this.screen)).catch(() => {
			throw new Error(`${pattern} is not on the screen:\n${this.screen}`);
		});
	}

	/** Pi writes to its home as it exits, so this waits for that. */
	async stop() {
		const pid = Number(this.tmux("display-message", "-p", "#{pane_pid}"));
		this.tmux("set-option", "remain-on-exit", "on");
		process.kill(pid);
		await until(() => this.tmux("display-message", "-p", "#{pane_dead}").trim() === "1");
		this.tmux("kill-server");
	}
}
