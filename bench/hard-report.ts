/** Made-up conversations at the extremes, through the real Pi. */
import { besidePi } from "./arms.ts";
import { throughPi } from "./processes.ts";
import { ratio, table, tokens } from "./report.ts";
import { compactAfterBreak, evenLoop, hugeResults, largeReads } from "./workloads.ts";

const WORKLOADS = [
	["An even tool loop", 272_000, evenLoop(140, 2500)],
	["The same on a small window", 64_000, evenLoop(70)],
	["The same, ending just under Pi's threshold", 128_000, evenLoop(66)],
	["One 50 KB read for each prompt", 128_000, largeReads(50)],
	["Every tool result 20k to 80k tokens", 272_000, hugeResults(24)],
	["`/compact` at 80k, after the cache has expired", 272_000, compactAfterBreak()],
];

async function workloadRow([name, window, conversation]) {
	const runs = await besidePi(throughPi, [conversation], { route: "codex", window });
	const [[alone], [ours]] = [runs.alone, runs.ours];
	return [
		name,
		tokens(window),
		`${ours.compactions} (${alone.compactions})`,
		ours.checkpoints,
		ratio(ours.waitMs, alone.waitMs),
		ratio(ours.bill, alone.bill),
	];
}

export async function hardReport() {
	return table(
		"Made-up extremes on Codex, through the real Pi",
		["Conversation", "Window", "Compactions (Pi's)", "With a checkpoint", "Wait", "Bill"],
		await Promise.all(WORKLOADS.map(workloadRow)),
	);
}
