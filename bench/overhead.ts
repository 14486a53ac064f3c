import { Emulator } from "../test/emulator/index.ts";
import { CHECKOUT, RpcPi, WORK_TOOL } from "../test/support/cli.ts";
import { Home } from "../test/support/home.ts";
import { inProcess } from "./processes.ts";
import { median, ratio, table, tokens } from "./report.ts";

const STARTS = 41;
const START_UPS = [
	{ name: "Pi alone", args: [] },
	{ name: "an extension that only registers one tool", args: WORK_TOOL },
	{ name: "this extension", args: ["-e", CHECKOUT] },
	{ name: "this extension, with a settings file", args: ["-e", CHECKOUT], settings: { notify: true } },
];
const LONG_SESSIONS = [
	{ entries: 10_000, contextTokens: 250_000 },
	{ entries: 100_000, contextTokens: 1_000_000 },
];

async function timeStartUp(emulator, { args, settings }) {
	const home = new Home(emulator, { settings });
	try {
		const begin = performance.now();
		const pi = new RpcPi(home, args);
		await pi.send("get_state");
		const elapsed = performance.now() - begin;
		await pi.stop();
		return elapsed;
	} finally {
		home.remove();
	}
}

/** Interleaves the cases, so that a busy moment on the machine falls on all of them. The first round fills caches. */
async function startUpTable() {
	const emulator = await Emulator.start();
	const times = START_UPS.map(() => []);
	try {
		for (let round = 0; round <= STARTS; round++) {
			for (const [index, startUp] of START_UPS.entries()) times[index].push(await timeStartUp(emulator, startUp));
		}
	} finally {
		emulator.close();
	}
	const medians = times.map((all) => median(all.slice(1)));
	const rows = START_UPS.map(({ name }, index) => [name, ratio(medians[index], medians[0])]);
	return table(`Start-up until RPC answers, median of ${STARTS}`, ["With", "Time"], rows);
}

async function memoryRow(session) {
	const [alone, ours] = await Promise.all(
		[true, false].map((alone) => inProcess("memory-process.ts", { ...session, alone })),
	);
	const extra = (moment) => `${Math.round((ours[moment] - alone[moment]) / 1e6)} MB`;
	return [session.entries.toLocaleString("en"), tokens(session.contextTokens), extra("before"), extra("after")];
}

export async function overheadReport() {
	const startUp = await startUpTable();
	const header = ["Session entries", "Context", "Before a compaction", "After it"];
	return [startUp, table("Memory beyond Pi alone's", header, await Promise.all(LONG_SESSIONS.map(memoryRow)))].join(
		"\n",
	);
}
