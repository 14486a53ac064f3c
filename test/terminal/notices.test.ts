import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { EXTENSION, lacksTmux, startHome, TerminalPi, WORK_TOOL } from "../support/cli.ts";
import { assertNotices } from "../support/expect.ts";
import { startCompacted } from "../support/pi.ts";
import { assertRecalls, providerError } from "../support/requests.ts";

describe("in the terminal, a notice outlasts Pi's redrawing of the chat", { skip: lacksTmux() }, () => {
	async function start(t, settings) {
		const { home, emulator, cleanUp } = await startHome(t, { settings });
		const pi = new TerminalPi(home, [...WORK_TOOL, ...EXTENSION, "[step 0 of 4 size 12000]"], 200);
		cleanUp(() => pi.stop());
		await pi.shows(/Done\./);
		return { pi, emulator };
	}

	/** Pi draws its own line last, so what is on the screen a little later has survived. */
	async function assertStays(pi, ...patterns) {
		await pi.shows(/Compacted from/);
		await pi.shows(patterns[0]);
		await sleep(300);
		for (const pattern of patterns) assert.match(pi.screen, pattern);
	}

	test("after /compact, when the native call has failed and `notify` is on", async (t) => {
		const { pi, emulator } = await start(t, { notify: true });
		emulator.fail("native", providerError(400, "Not today."));
		await pi.submit("/compact");
		await assertStays(pi, /Not today/, / tokens, waited .*, cost \$/);
	});

	test("after a compaction in a tool loop, when no summary could be made and Pi compacted", async (t) => {
		const { pi, emulator } = await start(t, { prepareAhead: false });
		emulator.fail("summary", providerError(400, "Not today."));
		emulator.fail("transcript", providerError(400, "Not today."), 1);
		await pi.submit("[step 0 of 1 size 160000]");
		await assertStays(pi, /No summary could be made/);
	});
});

test("the notice of a switch says for how long switching back restores the checkpoint, and that holds", async (t) => {
	const { pi, facts } = await startCompacted(t, {});
	await pi.use("other");
	await pi.prompt();
	assert.match(pi.notices.join(), /switching back before the next compaction/i);
	await pi.use("openai");
	assert.ok((await pi.prompt()).hasCheckpoint);

	await pi.use("other");
	facts.push(...(await pi.chat()));
	await pi.compact();
	pi.notices.length = 0;
	await pi.use("openai");
	await assertRecalls(pi, facts);
	assert.ok(!pi.emulator.last().hasCheckpoint);
	assert.doesNotMatch(`${pi.notices} ${await pi.command("ledger")}`, /switching back/i);
});

test("switching among providers that cannot read the checkpoint warns once", async (t) => {
	const { pi } = await startCompacted(t, {});
	for (const route of ["other", "completions", "google", "openai", "mistral"]) {
		await pi.use(route);
		await pi.prompt();
	}
	assertNotices(pi, /other\/other-1 gets the text summary, because .* another provider/);
});
