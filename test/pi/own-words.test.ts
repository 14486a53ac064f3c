import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { PLAN_ORDER, planMode } from "../support/other-extensions.ts";
import { besidePi, startCompacted, startPi } from "../support/pi.ts";
import { readIn } from "../support/requests.ts";
import { filler } from "../support/work-tool.ts";

for (const route of ["openai", "azure", "anthropic", "completions"]) {
	test(`on ${route} an extension's order that was compacted is not sent again once it is lifted`, async (t) => {
		const { ours, alone } = await besidePi(t, { route, before: [planMode] }, async (pi) => {
			const isSent = async () => readIn(await pi.prompt()).includes(PLAN_ORDER);
			await pi.session.prompt("/plan");
			await pi.chat();
			await pi.compact();
			await pi.session.prompt("/plan");
			const first = await isSent();
			await pi.chat();
			await pi.compact();
			return [first, await isSent()];
		});
		assert.deepEqual({ ours, alone }, { ours: [false, false], alone: [false, false] });
	});

	test(`on ${route} of all that travels in the user's role, only prompts stay in clear`, async (t) => {
		const pi = await startPi(t, { route, window: 272_000 });
		await pi.prompt("Never touch the lockfile.");
		await pi.session.executeBash("echo printed by the shell");
		await pi.session.sendCustomMessage({ customType: "note", content: "written by an extension", display: true });
		await pi.work(4, 12_000);
		await pi.chat(2);
		await pi.compact();
		const sent = readIn(await pi.prompt());
		assert.match(sent, /Never touch the lockfile/);
		assert.doesNotMatch(sent, /printed by the shell|written by an extension/);
	});

	test(`on ${route} one huge paste does not push out the short prompts before it`, async (t) => {
		const pi = await startPi(t, { route, window: 272_000 });
		const rules = ["Start with the parser.", "Never touch the lockfile.", "Answer in French."];
		for (const rule of rules) await pi.prompt(rule);
		await pi.prompt(`Here is the log. ${filler(4 * 36_000)}`);
		await pi.chat(3);
		await pi.compact();
		const sent = readIn(await pi.prompt());
		for (const rule of rules) assert.equal(sent.split(rule).length - 1, 1, `"${rule}" is sent once`);
		assert.ok(sent.length < 4 * 36_000, "the paste is not sent whole");
	});
}

for (const route of ["azure", "gateway"]) {
	test(`on ${route} a saved window is replayed without the items that the user never typed`, async (t) => {
		const { pi } = await startCompacted(t, { route });
		const item = { type: "message", role: "user", content: [{ type: "input_text", text: PLAN_ORDER }] };
		const saved = pi.file.replace('"state":{"items":[', `$&${JSON.stringify(item)},`);
		assert.ok(saved.includes(PLAN_ORDER));
		await pi.restart({ between: (file) => writeFileSync(file, saved) });

		const next = await pi.prompt();
		assert.ok(next.hasCheckpoint);
		assert.ok(!readIn(next).includes(PLAN_ORDER));
		assert.match(readIn(next), /Note FACT-1\./);
	});
}
