/** The headline: days at the measured pace, simulated over many seeds, and a few of them through the real Pi. */
import { addUp, modelOf } from "./accounts.ts";
import { armsFor, compare, daysFrom, labelOf, ROUTE_NAMES } from "./arms.ts";
import { drawDay } from "./day.ts";
import { throughPi } from "./processes.ts";
import { dollars, ratio, seconds, table, tokens, verdict } from "./report.ts";
import { simulate } from "./simulate.ts";

const LONG_DAY = 450_000;
const SEEDS_THROUGH_PI = 3;

const DEFAULTS = Object.keys(ROUTE_NAMES).flatMap((route) => {
	const windows = new Set([modelOf({ route }).contextWindow, 272_000, 200_000, 128_000]);
	return [...windows].map((window) => ({ route, window }));
});
const COMPACT_AT = [
	{ route: "codex", compactAt: 200_000, maxBill: 0.5 },
	{ route: "completions", compactAt: 200_000, maxBill: 0.5 },
	{ route: "anthropic", compactAt: 200_000, maxBill: 0.56 },
	{ route: "anthropic", compactAt: 150_000, maxBill: 0.5 },
].map((setup) => ({ ...setup, dayTokens: LONG_DAY }));
/** Each kind of compaction, and `compactAt` on a day just long enough for it. Every row would take far longer. */
const SAMPLE = [
	{ route: "codex", window: 272_000 },
	{ route: "anthropic", window: 128_000 },
	{ route: "completions", window: 128_000 },
	{ route: "codex", compactAt: 200_000, dayTokens: 280_000 },
];

const daysFor = (seeds, { dayTokens }) => daysFrom(seeds, (seed) => drawDay(seed, dayTokens));

function defaultTargets({ window }, { checkpoints }) {
	if (window >= 200_000) return { maxWait: 1 / 30, maxBill: 1.06 };
	return { maxWait: 1 / 10, maxBill: checkpoints > 0 ? 1.2 : 1.06 };
}

async function defaultsRow(seeds, setup) {
	const runs = await compare(simulate, daysFor(seeds, setup), setup);
	const everyDay = ratio(addUp(runs.defaults).bill, addUp(runs.alone).bill, 3);
	const piCompacts = (_, day) => runs.alone[day].compactions > 0;
	const [alone, ours] = [runs.alone, runs.defaults].map((days) => addUp(days.filter(piCompacts)));
	if (alone.days === 0) return [labelOf(setup), 0, "-", "-", "-", everyDay, "-"];
	const { maxWait, maxBill } = defaultTargets(setup, ours);
	return [
		labelOf(setup),
		alone.days,
		`${seconds(alone.waitMs / alone.days)}, ${dollars(alone.bill / alone.days)}`,
		ratio(ours.waitMs, alone.waitMs, 3),
		ratio(ours.bill, alone.bill, 3),
		everyDay,
		verdict({ wait: ours.waitMs <= maxWait * alone.waitMs, bill: ours.bill <= maxBill * alone.bill }),
	];
}

async function compactAtRow(seeds, setup) {
	const runs = await compare(simulate, daysFor(seeds, setup), setup);
	const [alone, defaults, ours, atSize] = [runs.alone, runs.defaults, runs.compactAt, runs.aloneAtSize].map(addUp);
	const cell = (arm) => `${ratio(arm.bill, alone.bill, 3)}, ${seconds(arm.waitMs / arm.days)}`;
	return [
		labelOf(setup),
		tokens(setup.compactAt),
		`${dollars(alone.bill / alone.days)}, ${seconds(alone.waitMs / alone.days)}`,
		...[defaults, ours, atSize].map(cell),
		verdict({
			wait: ours.waitMs === 0,
			bill: ours.bill <= setup.maxBill * alone.bill,
			size: ours.smallestCompacted >= setup.compactAt,
		}),
	];
}

export async function paceReport({ seeds }) {
	const rows = (setups, row) => Promise.all(setups.map((setup) => row(seeds, setup)));
	return [
		table(
			`Default settings, simulated over ${seeds.length} days`,
			["Route, window", "Days on which Pi compacts", "Pi alone, a day", "Wait", "Bill", "Bill, all days", "Target"],
			await rows(DEFAULTS, defaultsRow),
		),
		table(
			`Bill and wait a day with \`compactAt\`, simulated over ${seeds.length} days of ${tokens(LONG_DAY)} tokens`,
			["Route, window", "Size", "Pi alone", "Defaults", "`compactAt`", "Pi alone at that size", "Target"],
			await rows(COMPACT_AT, compactAtRow),
		),
	].join("\n");
}

async function agreementRow(seeds, setup) {
	const { alone, defaults, compactAt } = armsFor(setup.compactAt);
	const measure = async (run) => {
		const runs = await compare(run, daysFor(seeds, setup), setup, { alone, ours: compactAt ?? defaults });
		return [addUp(runs.alone), addUp(runs.ours)];
	};
	const both = await Promise.all([throughPi, simulate].map(measure));
	const cell = (show) => both.map(([alone, ours]) => show(alone, ours)).join(" / ");
	return [
		labelOf(setup) +
			(setup.compactAt ? `, \`compactAt\` ${tokens(setup.compactAt)}, days of ${tokens(setup.dayTokens)}` : ""),
		cell((alone) => dollars(alone.bill)),
		cell((alone, ours) => ratio(ours.bill, alone.bill, 3)),
		cell((alone) => seconds(alone.waitMs)),
		cell((_, ours) => seconds(ours.waitMs)),
		cell((_, ours) => ours.compactions),
	];
}

export async function agreementReport({ seeds, everyRow }) {
	const few = seeds.slice(0, SEEDS_THROUGH_PI);
	return table(
		`The real Pi / the simulation, summed over seeds ${few.join(", ")}`,
		["Route, window", "Pi's bill", "Our bill", "Pi's wait", "Our wait", "Our compactions"],
		await Promise.all((everyRow ? [...DEFAULTS, ...COMPACT_AT] : SAMPLE).map((setup) => agreementRow(few, setup))),
	);
}
