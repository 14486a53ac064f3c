/** Checks the simulation: the same conversations, played by it and by the real Pi. */
import { addUp } from "./accounts.ts";
import { besidePi, labelOf, settingsLabel, setupOf } from "./arms.ts";
import { DEFAULTS, SOONER } from "./pace-report.ts";
import { throughPi } from "./processes.ts";
import { dollars, ratio, seconds, table, verdict } from "./report.ts";
import { simulate } from "./simulation/simulate.ts";

const CONVERSATIONS_PER_ROW = 2;
const TOLERANCE = { bill: 0.02, wait: 0.05, waitMs: 1000 };

/** Each kind of compaction. `needs` is the figure of an account that a conversation has to show. */
const SAMPLE = [
	{ route: "codex", window: 272_000 },
	{ route: "completions", window: 200_000 },
	{ route: "anthropic", window: 128_000, needs: "waitMs" },
	{ route: "codex", window: 128_000, needs: "waitMs" },
	{ route: "anthropic", settings: { compactAt: "200k" } },
	{ route: "anthropic", settings: { compactWhenIdle: "150k" }, needs: "afterBreaks" },
];

/** Which figures of the simulation are near enough to the real Pi's. */
export function compareAccounts(real, simulated) {
	const gap = (key) => Math.abs(real[key] - simulated[key]);
	return {
		bill: gap("bill") <= real.bill * TOLERANCE.bill,
		wait: gap("waitMs") <= real.waitMs * TOLERANCE.wait + TOLERANCE.waitMs,
		compactions: gap("compactions") + gap("checkpoints") + gap("afterBreaks") === 0,
	};
}

/** The ones with the fewest replies, since those are the quickest through Pi. */
function choose(conversations, row, needs) {
	const chosen = [];
	for (const conversation of conversations.toSorted((first, second) => first.length - second.length)) {
		if (simulate(conversation, setupOf(row, chosen.length))[needs] > 0) chosen.push(conversation);
		if (chosen.length === CONVERSATIONS_PER_ROW) break;
	}
	return chosen;
}

async function agreementRow(conversations, { route, window, settings, needs = "compactions" }) {
	const row = { route, window, settings };
	const chosen = choose(conversations, row, needs);
	if (chosen.length === 0) return [];
	const measure = async (play) => {
		const { alone, ours } = await besidePi(play, chosen, row);
		return { alone: addUp(alone), ours: addUp(ours) };
	};
	const [real, simulated] = await Promise.all([throughPi, simulate].map(measure));
	const [ofPi, ofOurs] = ["alone", "ours"].map((arm) => compareAccounts(real[arm], simulated[arm]));
	const both = (show) => [real, simulated].map(show).join(" / ");
	return [
		[
			labelOf(row),
			settingsLabel(settings),
			both(({ alone }) => dollars(alone.bill)),
			both(({ alone, ours }) => ratio(ours.bill, alone.bill, 3)),
			both(({ alone }) => seconds(alone.waitMs)),
			both(({ ours }) => seconds(ours.waitMs)),
			both(({ ours }) => ours.compactions),
			verdict({ ...ofOurs, "Pi alone": Object.values(ofPi).every(Boolean) }),
		],
	];
}

export async function agreementReport({ conversations, everyRow }) {
	const rows = (everyRow ? [...DEFAULTS, ...SOONER] : SAMPLE).map((row) => agreementRow(conversations, row));
	return table(
		`The real Pi / the simulation, over up to ${CONVERSATIONS_PER_ROW} conversations a row`,
		["Model, window", "Settings", "Pi's bill", "Bill", "Pi's wait", "Wait", "Compactions", "Agreement"],
		(await Promise.all(rows)).flat(),
	);
}
