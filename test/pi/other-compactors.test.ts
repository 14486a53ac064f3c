import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ENTRY_FILE } from "../support/cli.ts";
import { ORDERS } from "../support/other-extensions.ts";
import { startPi } from "../support/pi.ts";
import { sideRequests } from "../support/requests.ts";

const COMPACTS = `({ preparation: { firstKeptEntryId, tokensBefore } }) =>
	({ compaction: { summary: "Theirs.", firstKeptEntryId, tokensBefore } })`;
const WATCHES = "() => undefined";

/** Pi knows an extension by its path, so both are loaded from files. */
function startBeside(t, route, order, handler) {
	const prepare = (home) => {
		const rival = home.write("pi-vcc/index.ts", `export default (pi) => pi.on("session_before_compact", ${handler});`);
		const extensions = order === "before" ? [rival, ENTRY_FILE] : [ENTRY_FILE, rival];
		home.edit("settings.json", (settings) => Object.assign(settings, { extensions }));
	};
	return startPi(t, { route, prepare, alone: true });
}

/** Works past the threshold, and says who made the entry and whether any request of ours was paid for. */
async function nextCompaction(pi) {
	const paid = () => pi.emulator.all("native", "summary").length;
	const [entries, requests] = [pi.compactions.length, paid()];
	await pi.approachThreshold();
	await pi.crossThreshold();
	assert.equal(pi.compactions.length, entries + 1);
	const { fromHook, summary } = pi.compactions.at(-1);
	const maker = !fromHook ? "Pi" : summary === "Theirs." ? "the rival" : "this extension";
	return paid() > requests ? `${maker}, paid` : maker;
}

function assertNamedOnce(pi) {
	assert.equal(pi.notices.length, 1, pi.notices.join("\n"));
	assert.match(pi.notices[0], /pi-vcc/);
}

for (const route of ["openai", "anthropic"]) {
	describe(`on ${route}, which has a checkpoint`, () => {
		test("a compactor that loads first is overruled, with one notice that names it", async (t) => {
			const pi = await startBeside(t, route, "before", COMPACTS);
			for (let round = 0; round < 2; round++) assert.equal(await nextCompaction(pi), "this extension, paid");
			assertNamedOnce(pi);
		});

		test("a compactor that loads last wins and is named, and nothing more is paid for, also after a restart", async (t) => {
			const pi = await startBeside(t, route, "after", COMPACTS);
			assert.match(await nextCompaction(pi), /^the rival/);
			assert.equal(await nextCompaction(pi), "the rival");
			assertNamedOnce(pi);
			await pi.restart();
			assert.equal(await nextCompaction(pi), "the rival");
		});
	});
}

test("once the compactor that won is removed, this extension compacts again", async (t) => {
	const pi = await startBeside(t, "openai", "after", COMPACTS);
	await nextCompaction(pi);
	pi.home.edit("settings.json", (settings) => Object.assign(settings, { extensions: [ENTRY_FILE] }));
	await pi.restart();
	assert.equal(await nextCompaction(pi), "this extension, paid");
});

for (const order of ORDERS) {
	describe(`an extension that loads ${order} this one`, () => {
		test("and only watches compactions gets no notice", async (t) => {
			const pi = await startBeside(t, "openai", order, WATCHES);
			for (let round = 0; round < 2; round++) assert.equal(await nextCompaction(pi), "this extension, paid");
			assert.deepEqual(pi.notices, []);
		});

		test("and compacts is left to it on a route with no checkpoint", async (t) => {
			const pi = await startBeside(t, "completions", order, COMPACTS);
			for (let round = 0; round < 2; round++) assert.equal(await nextCompaction(pi), "the rival");
			await pi.restart();
			assert.equal(await nextCompaction(pi), "the rival");
			assert.deepEqual(sideRequests(pi), []);
		});

		test("and only watches is left the first compaction on a route with no checkpoint, and no other", async (t) => {
			const pi = await startBeside(t, "completions", order, WATCHES);
			assert.equal(await nextCompaction(pi), "Pi");
			assert.match(await nextCompaction(pi), /^this extension/);
			await pi.restart();
			await pi.runtime.newSession();
			assert.match(await nextCompaction(pi), /^this extension/);
			assert.deepEqual(pi.notices, []);
		});
	});
}
