import { inProcess } from "./processes.ts";
import { median, percent, table, verdict } from "./report.ts";

/** The ranking was tuned on seeds below 100. */
const SEEDS = [101, 102, 103];
/** Each size, and the milliseconds that a search may take there. */
const SIZES = [
	{ megabytes: 2, limitMs: 20 },
	{ megabytes: 10, limitMs: undefined },
	{ megabytes: 50, limitMs: 150 },
];

const isOnPage = ({ place }) => place >= 0;
const shareOf = (answers, test) => percent(answers.filter(test).length, answers.length);
const ms = (value) => `${Math.ceil(value)} ms`;

export async function recallReport() {
	const sizes = [];
	for (const size of SIZES) {
		// One at a time, so that they do not slow each other down.
		const runs = [];
		for (const seed of SEEDS) runs.push(await inProcess("recall-process.ts", { seed, megabytes: size.megabytes }));
		sizes.push({ ...size, runs, answers: runs.flatMap((run) => run.answers) });
	}
	const kinds = [...new Set(sizes[0].answers.map(({ kind }) => kind))].sort();
	const ofKind = (kind) => sizes.map(({ answers }) => answers.filter((answer) => answer.kind === kind));
	return [
		table(
			"Searching the compacted history",
			[
				"History",
				"Questions",
				"On the first page",
				"First hit",
				"First search",
				"Later",
				"Later, per MB",
				"95th percentile",
				"Memory",
				"Targets",
			],
			sizes.map(rowOf),
		),
		table(
			"The right entry on the first page, by what is asked for",
			["Question", ...sizes.map(({ megabytes }) => `${megabytes} MB`)],
			kinds.map((kind) => [kind, ...ofKind(kind).map((answers) => shareOf(answers, isOnPage))]),
		),
	].join("\n");
}

function rowOf({ megabytes, limitMs = Infinity, runs, answers }) {
	const first = median(runs.map((run) => run.answers[0].ms));
	const later = runs.flatMap((run) => run.answers.slice(1).map((answer) => answer.ms)).sort((a, b) => a - b);
	const addedMegabytes = Math.max(...runs.map((run) => run.addedBytes)) / 1e6;
	return [
		`${megabytes} MB`,
		answers.length,
		shareOf(answers, isOnPage),
		shareOf(answers, ({ place }) => place === 0),
		ms(first),
		ms(median(later)),
		`${(median(later) / megabytes).toFixed(1)} ms`,
		ms(later[Math.floor(later.length * 0.95)]),
		`${Math.ceil(addedMegabytes)} MB`,
		verdict({
			"first page": answers.filter(isOnPage).length >= 0.95 * answers.length,
			"first search": first <= limitMs,
			"later searches": median(later) <= limitMs,
			memory: addedMegabytes <= 50,
		}),
	];
}

if (import.meta.filename === process.argv[1]) console.log(await recallReport());
