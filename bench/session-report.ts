import { labelOf, setupOf } from "./arms.ts";
import { growthOf, sum } from "./conversation.ts";
import { throughPi } from "./processes.ts";
import { dollars, seconds, table, tokens } from "./report.ts";
import { readSession } from "./session-file.ts";

/** Prices a user's own session under each choice of settings, through the real Pi. */
export async function sessionReport({ session, routes, window, compactAt, compactWhenIdle }) {
	const conversation = readSession(session);
	const arms = {
		"Pi alone": { alone: true },
		Defaults: {},
		[`\`compactAt\` ${tokens(compactAt)}`]: { settings: { compactAt } },
		"Pi alone at that size": { alone: true, piCompactsAt: compactAt },
		[`\`compactWhenIdle\` ${tokens(compactWhenIdle)}`]: { settings: { compactWhenIdle } },
	};
	const row = async (route) => {
		const play = (arm) => throughPi(conversation, setupOf({ route, window, ...arm }));
		const accounts = await Promise.all(Object.values(arms).map(play));
		return [labelOf({ route, window }), ...accounts.map(({ bill, waitMs }) => `${dollars(bill)}, ${seconds(waitMs)}`)];
	};
	return table(
		`Bill and wait for ${conversation.length} replies that add ${tokens(sum(conversation, growthOf))} tokens`,
		["Route, window", ...Object.keys(arms)],
		await Promise.all(routes.map(row)),
	);
}
