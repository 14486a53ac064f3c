/** What the settings that trade time against money do to one day, through the real Pi. */
import { compare, daysFrom } from "./arms.ts";
import { drawDay } from "./day.ts";
import { throughPi } from "./processes.ts";
import { ratio, table } from "./report.ts";

const SETTINGS = [{}, { prepareAhead: false }, { protocol: "summary" }, { compactionModel: "gpt-6-luna" }];

const nameOf = (settings) => (settings === SETTINGS[0] ? "Defaults" : `\`${JSON.stringify(settings)}\``);

export async function settingsReport({ seeds: [seed] }) {
	const arms = {
		alone: { alone: true },
		...Object.fromEntries(SETTINGS.map((settings) => [nameOf(settings), { settings }])),
	};
	const {
		alone: [alone],
		...runs
	} = await compare(throughPi, daysFrom([seed], drawDay), { route: "codex", window: 128_000 }, arms);
	return table(
		`Other settings on Codex at 128k, through the real Pi, seed ${seed}`,
		["Settings", "Wait", "Cost of compacting", "Bill"],
		Object.entries(runs).map(([name, [ours]]) => [
			name,
			...["waitMs", "compactingCost", "bill"].map((key) => ratio(ours[key], alone[key])),
		]),
	);
}
