import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { user } from "../support/history.ts";
import { idsIn, startWith, toolUse } from "../support/recall.ts";

describe("without a terminal", () => {
	test("search prints hits with their ids, also those in context, and sends nothing", async (t) => {
		const { pi, ids } = await startWith(t, (manager) => [
			user(manager, "An osprey \x1b[31min red\x1b[0m\x1b]0;title\x07\r\nand on."),
			user(manager, "Another osprey."),
		]);
		const entries = pi.branch.length;
		const shown = await pi.command("search Osprey");
		assert.match(shown, /An osprey in red and on\./);
		assert.deepEqual(idsIn(shown), ids.toReversed());
		assert.match(await pi.command("search kestrel"), /user prompt, .*still in context\n +The kestrel is kept/);
		assert.match(await pi.command("search wombat"), /Nothing matches/);
		assert.match(await pi.command("search"), /search WORDS/);
		assert.deepEqual([pi.emulator.exchanges.length, pi.branch.length], [0, entries]);
	});

	test("show prints an entry with its result, but not one that is withheld", async (t) => {
		const { pi, ids } = await startWith(t, (manager) => {
			const hidden = user(manager, "The password is hunter2.");
			manager.appendCustomEntry("pi-provider-compaction:hidden", { ids: [hidden] });
			const long = user(manager, "line\n".repeat(300_000));
			return { hidden, long, ...toolUse(manager, { path: "a.txt" }, "one\x1b[2J\ntwo") };
		});
		assert.match(await pi.command(`show [${ids.call}]`), /assistant call of work.*path: a\.txt\n.*\none\ntwo$/s);
		assert.match(await pi.command(`show ${ids.long}`), /line\nPi's terminal shows the other 290001 lines\.$/);
		assert.match(await pi.command(`show ${ids.hidden}`), /^[^\n]*withheld[^\n]*$/);
		assert.match(await pi.command("search password"), /Nothing matches\.\n1 entry is withheld/);
		assert.match(await pi.command("show 0000"), /No entry .* has that id/);
		assert.match(await pi.command("show"), /show ID/);
	});
});
