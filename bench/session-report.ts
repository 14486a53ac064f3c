import { sum } from "./accounts.ts";
import { compare, labelOf } from "./arms.ts";
import { growthOf } from "./day.ts";
import { throughPi } from "./processes.ts";
import { dollars, seconds, table, tokens } from "./report.ts";
import { readDay } from "./session-file.ts";

/** Prices a user's own session in each arm, through the real Pi. */
export async function sessionReport({ session, routes, window, compactAt, seeds: [seed] }) {
	const day = readDay(session);
	const row = async (route) => {
		const runs = await compare(throughPi, [[seed, day]], { route, window, compactAt });
		const cells = Object.values(runs).map(([arm]) => `${dollars(arm.bill)}, ${seconds(arm.waitMs)}`);
		return [labelOf({ route, window }), ...cells];
	};
	return table(
		`Bill and wait for ${day.length} replies that add ${tokens(sum(day, growthOf))} tokens`,
		["Route, window", "Pi alone", "Defaults", `\`compactAt\` ${tokens(compactAt)}`, "Pi alone at that size"],
		await Promise.all(routes.map(row)),
	);
}
