import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assistant, call, exchange, result, user } from "../support/history.ts";
import { ORDERS, planMode, REDACTORS } from "../support/other-extensions.ts";
import { startPi } from "../support/pi.ts";
import { assertRecalls, kindsThatSent, readIn, sideRequests } from "../support/requests.ts";
import { filler } from "../support/work-tool.ts";

const MARK = "pi-provider-compaction:hidden";

for (const route of ["openai", "anthropic"]) {
	test(`on ${route} text that was hidden and has been compacted does not forbid later checkpoints`, async (t) => {
		const pi = await startPi(t, { route, before: [planMode] });
		await pi.session.prompt("/plan");
		await pi.prompt("Look around.");
		await pi.session.prompt("/plan");
		const facts = await pi.chat();
		await pi.compact();
		facts.push(...(await pi.chat()));

		await pi.restart({ before: [] });
		assert.ok((await pi.compact()).details?.checkpoint);
		await assertRecalls(pi, facts);
	});
}

test("a new mark names the entries that were hidden, and no others", async (t) => {
	const pi = await startPi(t, { after: [REDACTORS.payload] });
	await pi.chat(2);
	await pi.prompt("The password is HIDDEN-1.");
	await pi.chat(2);
	const { id } = pi.branch.find((entry) => JSON.stringify(entry).includes("HIDDEN-1"));
	const marks = pi.branch.filter((entry) => entry.customType === MARK);
	assert.deepEqual(
		marks.map((mark) => mark.data.ids),
		[[id]],
	);
});

describe("a mark without ids", () => {
	const addExchanges = (manager, name) => [1, 2, 3, 4].map((count) => exchange(manager, `${name}-${count}`));
	function marked(manager) {
		user(manager, "The password is swordfish.");
		assistant(manager, [call("call_1|fc_1")]);
		result(manager, "call_1|fc_1", `${filler(3000)} HIDDEN-file`);
		assistant(manager, "Done.");
		manager.appendCustomEntry(MARK, {});
		return addExchanges(manager, "LATER");
	}

	test("keeps all that is before it out of the compaction, the record and the search", async (t) => {
		const pi = await startPi(t, { seed: marked });
		await pi.compact();
		assert.doesNotMatch(readIn(await pi.prompt()), /swordfish|HIDDEN/);
		assert.deepEqual(kindsThatSent(pi, "HIDDEN-file"), []);
		assert.doesNotMatch(await pi.command("search password"), /swordfish/);
		assert.match(await pi.command("search LATER-1"), /Note LATER-1/);
	});

	test("ends once a turn has shown those entries unaltered, also for later processes", async (t) => {
		const pi = await startPi(t, { seed: marked });
		await pi.prompt();
		await pi.restart();
		assert.ok((await pi.compact()).details?.checkpoint);
		assert.match(await pi.command("search password"), /swordfish/);
	});

	test("does not forbid a checkpoint once all that is before it has been compacted", async (t) => {
		const seed = (manager) => {
			manager.appendCompaction("## Goal\nEARLY-1", marked(manager)[0], 9000);
			addExchanges(manager, "LAST");
		};
		const pi = await startPi(t, { seed });
		assert.ok((await pi.compact()).details?.checkpoint);
		await assertRecalls(pi, ["EARLY-1", "LATER-1", "LAST-4"]);
		assert.deepEqual(kindsThatSent(pi, "swordfish"), []);
	});
});

for (const order of ORDERS) {
	test(`a passing hint from an extension that loads ${order} this one does not stop preparing ahead`, async (t) => {
		let turns = 0;
		const hint = () => ({ role: "user", content: `Hint ${++turns}: the context is filling up.`, timestamp: 0 });
		const hinter = (api) => api.on("context", ({ messages }) => ({ messages: [...messages, hint()] }));
		const pi = await startPi(t, { [order]: [REDACTORS.context, hinter] });
		await pi.prompt("The password is HIDDEN-1.");
		// The hint is the last message, so the scripted model would start no tool loop.
		await pi.chat(2);
		await pi.prompt(filler(4 * 43_000));
		await pi.chat(2);
		await pi.crossThreshold();

		assert.ok(pi.statuses.includes("preparing compaction"));
		assert.ok(pi.compactions[0].details.checkpoint);
		assert.equal(sideRequests(pi).length, 2, "what was prepared was used");
	});
}
