import { Emulator } from "../test/emulator/index.ts";
import { EXTENSION, hasTmux, RpcPi, runPi, TerminalPi, WORK_TOOL } from "../test/support/cli.ts";
import { Home } from "../test/support/home.ts";
import { MAIN_ROUTES } from "../test/support/routes.ts";
import { until } from "../test/support/until.ts";
import { measure, median, printTable } from "./report.ts";

/** Interleaves the cases, so that a busy moment on the machine falls on all of them. The first round fills caches. */
async function compare(rounds, cases) {
	const times = cases.map(() => []);
	for (let round = 0; round <= rounds; round++) {
		for (const [index, run] of cases.entries()) times[index].push(await run());
	}
	return times.map((all) => median(all.slice(1)));
}

async function inHome(options, action) {
	const emulator = await Emulator.start({ forgetBodies: true });
	const home = new Home(emulator, options);
	try {
		return await action(home, emulator);
	} finally {
		emulator.close();
		home.remove();
	}
}

async function reportStartUp() {
	const start = (options, argsFor) => () =>
		inHome(options, async (home) => {
			const args = argsFor(home);
			const begin = performance.now();
			const pi = new RpcPi(home, args);
			await pi.send("get_state");
			const elapsed = performance.now() - begin;
			await pi.stop();
			return elapsed;
		});
	const cases = {
		"Pi alone": start({}, () => []),
		"an extension that only registers one tool": start({}, () => WORK_TOOL),
		"this extension": start({}, () => EXTENSION),
		"this extension, with a settings file": start({ settings: { notify: true } }, () => EXTENSION),
	};
	const times = await compare(41, Object.values(cases));
	const rows = Object.keys(cases).map((name, index) => [
		name,
		Math.round(times[index]),
		(times[index] / times[0]).toFixed(2),
	]);
	printTable("Start-up, until RPC answers", ["With", "ms", "Ratio"], rows);
}

async function reportTurns() {
	const rows = [];
	for (const [entries, contextTokens] of [
		[10_000, 50_000],
		[10_000, 250_000],
		[100_000, 250_000],
		[100_000, 1_000_000],
	]) {
		const run = (options) => measure("turn-overhead.ts", { entries, contextTokens, ...options });
		const [alone, plain, replaying] = [await run({ alone: true }), await run({}), await run({ checkpoint: true })];
		const memory = Math.max(plain.megabytes, replaying.megabytes) - alone.megabytes;
		rows.push([
			entries,
			`${contextTokens / 250_000} MB`,
			plain.turnMs.toFixed(2),
			replaying.turnMs.toFixed(2),
			memory.toFixed(0),
		]);
	}
	printTable(
		"Our handlers in one turn",
		["Entries", "Payload", "No checkpoint, ms", "Replay, ms", "Extra memory, MB"],
		rows,
	);
}

const INTERFACES = {
	print: (home, args, prompt) => runPi(home, [...args, "-p", prompt]),
	async RPC(home, args, prompt) {
		const pi = new RpcPi(home, args);
		await pi.prompt(prompt);
		await pi.stop();
	},
	async interactive(home, args, prompt, isDone) {
		const pi = new TerminalPi(home, [...args, prompt]);
		await until(isDone).finally(() => pi.stop());
	},
};

/** With no latency, what remains is Pi's work and ours, module loading included. */
async function reportInterfaces() {
	const rows = [];
	for (const [name, drive] of Object.entries(INTERFACES).filter(([name]) => name !== "interactive" || hasTmux())) {
		for (const [window, steps] of [
			[60_000, 8],
			[272_000, 30],
		]) {
			const cells = [];
			for (const route of MAIN_ROUTES) {
				const run = (extension) => () =>
					inHome({ route, window }, async (home, emulator) => {
						const isDone = () => emulator.all("turn").length > steps;
						await drive(home, [...WORK_TOOL, ...extension], `[step 0 of ${steps} size 40000]`, isDone);
						return emulator.last().receivedAt - emulator.exchanges[0].receivedAt;
					});
				const [alone, ours] = await compare(3, [run([]), run(EXTENSION)]);
				cells.push(`${ours} (${alone})`);
			}
			rows.push([name, `${window / 1000}k`, ...cells]);
		}
	}
	printTable(
		"A tool loop with one compaction and no latency, in ms, with Pi alone in brackets",
		["Mode", "Window", ...MAIN_ROUTES],
		rows,
	);
}

export async function reportOverhead() {
	await reportStartUp();
	await reportTurns();
	await reportInterfaces();
}
