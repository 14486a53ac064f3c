/** What the settings that trade time against money do, through the real Pi. */
import { addUp } from "./accounts.ts";
import { settingsLabel, setupOf } from "./arms.ts";
import { ofMiddleSize } from "./conversation.ts";
import { throughPi } from "./processes.ts";
import { ratio, table } from "./report.ts";

const SETTINGS = [{}, { prepareAhead: false }, { protocol: "summary" }, { compactionModel: "gpt-6-luna" }];

export async function settingsReport({ conversations }) {
	const few = ofMiddleSize(conversations, 3);
	const play = async (arm) => {
		const setup = (seed) => setupOf({ route: "codex", window: 128_000, ...arm }, seed);
		return addUp(await Promise.all(few.map((conversation, seed) => throughPi(conversation, setup(seed)))));
	};
	const [alone, ...runs] = await Promise.all(
		[{ alone: true }, ...SETTINGS.map((settings) => ({ settings }))].map(play),
	);
	return table(
		`Other settings on Codex at 128k: ${few.length} conversations of median size, through the real Pi`,
		["Settings", "Wait", "Cost of compacting", "Bill"],
		runs.map((ours, index) => [
			settingsLabel(SETTINGS[index]),
			...["waitMs", "compactingCost", "bill"].map((key) => ratio(ours[key], alone[key])),
		]),
	);
}
