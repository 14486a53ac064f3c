/** The headline: real conversations, simulated. */
import { addUp } from "./accounts.ts";
import { besidePi, labelOf, settingsLabel } from "./arms.ts";
import { dollars, median, percent, ratio, seconds, table, verdict } from "./report.ts";
import { simulate } from "./simulation/simulate.ts";

const LARGE_WINDOW = { maxWait: 1 / 50, maxCompactions: 1.25, leastShortTails: 0.9 };
const SMALL_WINDOW = { window: 128_000, maxWait: 1 / 7 };
const AT = { compactAt: "200k" };
const IDLE = { compactWhenIdle: "150k" };

/** An OpenAI key has Codex's prices and cache. On 500k and 1M windows these conversations hardly ever compact. */
export const DEFAULTS = [
	{ route: "anthropic", window: 272_000, ...LARGE_WINDOW, maxBill: 1 },
	{ route: "anthropic", window: 200_000, ...LARGE_WINDOW, maxBill: 1 },
	{ route: "anthropic", ...SMALL_WINDOW, maxBill: 1.03 },
	{ route: "completions", window: 272_000, ...LARGE_WINDOW, maxBill: 1 },
	{ route: "completions", window: 200_000, ...LARGE_WINDOW, maxBill: 1 },
	{ route: "completions", ...SMALL_WINDOW, maxBill: 1.03 },
	{ route: "codex", window: 272_000, ...LARGE_WINDOW, maxBill: 1.04 },
	{ route: "codex", window: 200_000, ...LARGE_WINDOW },
	{ route: "codex", ...SMALL_WINDOW, maxBill: 1.25 },
];
export const SOONER = [
	{ route: "anthropic", settings: AT, maxBill: 0.81 },
	{ route: "anthropic", settings: IDLE, maxBill: 0.85 },
	{ route: "anthropic", settings: { ...AT, ...IDLE }, maxBill: 0.78 },
	{ route: "completions", settings: AT, maxBill: 0.72 },
	{ route: "codex", settings: AT, maxBill: 0.72 },
	{ route: "codex", settings: IDLE },
];

const simulateAll = (conversations, { route, window, settings }) =>
	besidePi(simulate, conversations, { route, window, settings });
const billsOf = ({ alone, ours }) => ours.map(({ bill }, index) => bill / alone[index].bill);

async function defaultsRow(conversations, row) {
	const runs = await simulateAll(conversations, row);
	const [allAlone, allOurs] = [addUp(runs.alone), addUp(runs.ours)];
	const overAll = [ratio(allOurs.bill, allAlone.bill, 3), median(billsOf(runs)).toFixed(3), allOurs.compactions];
	const piCompacts = (_, index) => runs.alone[index].compactions > 0;
	const count = runs.alone.filter(piCompacts).length;
	if (count === 0) return [labelOf(row), 0, "-", "-", "-", "-", "-", ...overAll, "-"];
	const [alone, ours] = [runs.alone, runs.ours].map((accounts) => addUp(accounts.filter(piCompacts)));
	const { maxWait, maxBill = Infinity, maxCompactions = Infinity, leastShortTails = 0 } = row;
	return [
		labelOf(row),
		count,
		ratio(ours.waitMs, alone.waitMs, 3),
		ratio(ours.bill, alone.bill, 3),
		`${ours.compactions} (${alone.compactions})`,
		ours.checkpoints,
		percent(ours.shortTails, ours.compactions),
		...overAll,
		verdict({
			wait: ours.waitMs <= maxWait * alone.waitMs,
			bill: ours.bill <= maxBill * alone.bill,
			compactions: ours.compactions <= maxCompactions * alone.compactions,
			tails: ours.shortTails >= leastShortTails * ours.compactions,
		}),
	];
}

async function soonerRow(conversations, row) {
	const runs = await simulateAll(conversations, row);
	const [alone, ours, bills] = [addUp(runs.alone), addUp(runs.ours), billsOf(runs)];
	return [
		labelOf(row),
		settingsLabel(row.settings),
		dollars(alone.bill),
		`${seconds(ours.waitMs)} (${seconds(alone.waitMs)})`,
		ratio(ours.bill, alone.bill, 3),
		[Math.min(...bills), median(bills), Math.max(...bills)].map((bill) => bill.toFixed(2)).join(", "),
		`${ours.compactions} (${alone.compactions})`,
		row.maxBill ? verdict({ wait: ours.waitMs === 0, bill: ours.bill <= row.maxBill * alone.bill }) : "-",
	];
}

export async function paceReport({ conversations }) {
	const rows = (setups, toRow) => Array.fromAsync(setups, (row) => toRow(conversations, row));
	const totals = `totals over ${conversations.length} conversations, simulated`;
	const wherePiCompacts = ["Pi compacts in", "Wait", "Bill", "Compactions (Pi's)", "With a checkpoint", "Short tails"];
	const bills = ["Bill", "Lowest, median, highest"];
	return [
		table(
			`Default settings: ${totals}`,
			["Model, window", ...wherePiCompacts, "All: bill", "All: median bill", "All: compactions", "Target"],
			await rows(DEFAULTS, defaultsRow),
		),
		table(
			`Compacting sooner: ${totals}`,
			["Model, window", "Settings", "Pi's bill", "Wait (Pi's)", ...bills, "Compactions (Pi's)", "Target"],
			await rows(SOONER, soonerRow),
		),
	].join("\n");
}
