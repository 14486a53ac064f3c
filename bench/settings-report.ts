/** What the settings that trade time against money do, simulated. */
import { addUp } from "./accounts.ts";
import { settingsLabel, setupOf } from "./arms.ts";
import { ratio, table } from "./report.ts";
import { simulate } from "./simulation/simulate.ts";

const SETTINGS = [{ prepareAhead: false }, { protocol: "summary" }];

export function settingsReport({ conversations }) {
	const play = (arm) =>
		addUp(conversations.map((one, seed) => simulate(one, setupOf({ route: "codex", window: 128_000, ...arm }, seed))));
	const alone = play({ alone: true });
	const rows = SETTINGS.map((settings) => {
		const ours = play({ settings });
		return [settingsLabel(settings), ratio(ours.waitMs, alone.waitMs), ratio(ours.bill, alone.bill)];
	});
	const title = `Other settings on Codex at 128k: totals over ${conversations.length} conversations, simulated`;
	return table(title, ["Settings", "Wait", "Bill"], rows);
}
