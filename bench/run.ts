/** Prints the tables of docs/performance.md, or prices one session file. */
import { availableParallelism, cpus } from "node:os";
import { VERSION } from "@earendil-works/pi-coding-agent";
import { BadInput } from "./bad-input.ts";
import { readOptions, usage } from "./options.ts";
import { readPaces } from "./paces.ts";
import { ReplayFailed } from "./processes.ts";
import { sessionReport } from "./session-report.ts";

const PARTS = {
	pace: async (options) => (await import("./pace-report.ts")).paceReport(options),
	agreement: async (options) => (await import("./agreement-report.ts")).agreementReport(options),
	apis: async (options) => (await import("./api-report.ts")).apiReport(options),
	hard: async () => (await import("./hard-report.ts")).hardReport(),
	settings: async (options) => (await import("./settings-report.ts")).settingsReport(options),
	overhead: async () => (await import("./overhead.ts")).overheadReport(),
	recall: async () => (await import("./recall.ts")).recallReport(),
};

async function run(options) {
	if (options.help) return console.log(usage(Object.keys(PARTS)));
	if (options.session) return console.log(await sessionReport(options));
	const conversations = readPaces(options.paces);
	const machine = `Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}`;
	console.log(`The provider is a stand-in. Pi ${VERSION}, ${machine}.\n`);
	for (const [name, report] of Object.entries(PARTS)) {
		if (!options.parts.includes(name)) continue;
		const start = performance.now();
		console.log(await report({ ...options, conversations }));
		console.error(`(${name} took ${Math.round((performance.now() - start) / 1000)} s)\n`);
	}
}

try {
	await run(readOptions(process.argv.slice(2), Object.keys(PARTS)));
} catch (error) {
	if (!(error instanceof BadInput || error instanceof ReplayFailed)) throw error;
	console.error(error.message);
	process.exit(1);
}
