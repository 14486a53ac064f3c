import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { NATIVE_ROUTES } from "../test/support/routes.ts";
import { reportOverhead } from "./overhead.ts";
import { measure, percent, printTable } from "./report.ts";
import { WORKLOADS } from "./workloads.ts";

const { values, positionals: only } = parseArgs({
	options: { seeds: { type: "string", default: "1,2,3" } },
	allowPositionals: true,
});
const seeds = values.seeds.split(",").map(Number);
const isWanted = (part) => only.length === 0 || only.includes(part);

const COLUMNS = {
	"Pi alone": { alone: true },
	default: {},
	"prepareAhead off": { settings: { prepareAhead: false } },
	Luna: { settings: { compactionModel: "gpt-6-luna" } },
};

function addUp(runs) {
	return Object.fromEntries(Object.keys(runs[0]).map((key) => [key, runs.reduce((sum, run) => sum + run[key], 0)]));
}

async function runWorkload(workload) {
	const columns = Object.entries(COLUMNS).filter(([name]) => name !== "Luna" || !WORKLOADS[workload].route);
	const bySeed = [];
	for (const seed of seeds) {
		console.error(`${workload}, seed ${seed}`);
		bySeed.push(
			await Promise.all(columns.map(([, column]) => measure("conversation.ts", { workload, seed, ...column }))),
		);
	}
	return Object.fromEntries(columns.map(([name], index) => [name, addUp(bySeed.map((runs) => runs[index]))]));
}

async function reportConversations(workloads) {
	const results = {};
	for (const workload of workloads) results[workload] = await runWorkload(workload);

	const ratio = (value, base, digits = 2) => (Number.isFinite(value / base) ? (value / base).toFixed(digits) : "-");
	const each = (run, key) => run[key] / run.compactions;
	const unused = (run) => Math.max(0, run.compactingCost - run.savedCost);
	const measures = {
		"Wait per compaction": (run, alone) => ratio(each(run, "waitMs"), each(alone, "waitMs"), 3),
		"Cost per compaction": (run, alone) => ratio(each(run, "compactingCost"), each(alone, "compactingCost")),
		"Whole conversation": (run, alone) => ratio(run.totalCost, alone.totalCost),
	};
	const ours = Object.keys(COLUMNS).slice(1);
	for (const [title, cell] of Object.entries(measures)) {
		const row = ([name, runs]) => [
			name,
			...ours.map((column) => (runs[column] ? cell(runs[column], runs["Pi alone"]) : "-")),
		];
		printTable(`${title}, where Pi alone is 1`, ["Workload", ...ours], Object.entries(results).map(row));
	}

	const tokensAfter = (run) => (run.turnsAfter ? `${Math.round(run.tokensAfter / run.turnsAfter / 1000)}k` : "-");
	printTable(
		"Default settings, with Pi alone in brackets",
		["Workload", "Compactions", "Checkpoints", "Cached input", "Tokens after", "Spent compacting", "Unused"],
		Object.entries(results).map(([name, { default: run, "Pi alone": alone }]) => [
			name,
			`${run.compactions} (${alone.compactions})`,
			run.checkpoints,
			percent(run.cachedTokens / run.inputTokens),
			`${tokensAfter(run)} (${tokensAfter(alone)})`,
			`$${run.compactingCost.toFixed(2)} ($${alone.compactingCost.toFixed(2)})`,
			`$${unused(run).toFixed(2)}`,
		]),
	);
	const total = addUp(Object.values(results).map((runs) => runs.default));
	console.log(`\nUnused results are ${percent(unused(total) / total.compactingCost)} of all spending on compaction.`);
}

async function reportManualCompaction() {
	const rows = [];
	for (const route of NATIVE_ROUTES) {
		const run = await measure("conversation.ts", { route, seed: seeds[0] });
		rows.push([route, (run.waitMs / run.nativeMs).toFixed(2), percent(run.lowestCachedShare)]);
	}
	printTable(
		"/compact, twice, at 150k tokens",
		["Route", "Time, native call is 1", "Lowest cached share of a half"],
		rows,
	);
}

console.log(
	`The provider is a stand-in. Node ${process.versions.node}, ${cpus().length} x ${cpus()[0].model}, seeds ${seeds}.`,
);
const workloads = Object.keys(WORKLOADS).filter(isWanted);
if (workloads.length > 0) await reportConversations(workloads);
if (isWanted("compact")) await reportManualCompaction();
if (isWanted("overhead")) await reportOverhead();
