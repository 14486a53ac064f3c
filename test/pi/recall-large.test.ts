import assert from "node:assert/strict";
import { test } from "node:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { EXTENSION, runPi, startHome } from "../support/cli.ts";
import { assistant, user } from "../support/history.ts";
import { filler } from "../support/work-tool.ts";

test("one-letter words get an answer from a 150 MB session with a 10 MB entry, in a 400 MB heap", async (t) => {
	const { home, emulator } = await startHome(t);
	const manager = SessionManager.create(home.cwd, home.root);
	const query = "b c d e f g h j k l";
	const page = filler(50_000);
	for (let count = 0; count < 2800; count++) user(manager, page);
	const letters = user(manager, `${query} `.repeat(500_000));
	const kept = user(manager, "Go on.");
	assistant(manager, "Done.");
	manager.appendCompaction("Summary.", kept, 1000);

	const prompt = `calls: ${JSON.stringify([{ name: "recall_history", arguments: { query } }])}`;
	const args = [...EXTENSION, "--session", manager.getSessionFile(), "-p", prompt];
	await runPi(home, args, { NODE_OPTIONS: "--max-old-space-size=400" });
	const answer = emulator.last().lines.findLast(({ role }) => role === "tool").text;
	assert.match(answer, new RegExp(`first\\.\\s+\\[${letters}\\] user prompt`));
});
