import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { assistant, exchange } from "../support/history.ts";
import { startCompacted, startPi } from "../support/pi.ts";
import { dollarsIn, ledgerOf, numbersIn, rowOf } from "../support/reports.ts";
import { backgroundFinished, backgroundStarted } from "../support/requests.ts";

const usage = (input, total) => ({ input, output: 0, cacheRead: 0, cacheWrite: 0, cost: { total } });
const RELEASED = { format: "pi-provider-compaction", version: 1, readFiles: [], modifiedFiles: [] };

describe("the table", () => {
	test("has a row for each compaction, whoever made it, and totals", async (t) => {
		const seed = (manager) => {
			const compact = (...rest) => manager.appendCompaction("Summary.", exchange(manager, "SEED-1"), ...rest);
			compact(50_000, undefined, false, usage(9000, 0.25));
			assistant(manager, "Done.", { usage: usage(7000, 0) });
			compact(41_000, { theirs: true }, true);
			const portableUsage = usage(30_000, 0.5);
			const times = { elapsedMs: 200_000, waitedMs: 20_000 };
			compact(1_250_000, { ...RELEASED, ...times, portableUsage, tokensAfter: 950 }, true, portableUsage);
		};
		const pi = await startPi(t, { seed });
		await pi.chat();
		const cost = (await pi.compact()).usage.cost.total;
		const report = await pi.command("ledger");

		const rows = ledgerOf(report);
		assert.deepEqual(rows.slice(0, 3), [
			["1", "Pi's", "?", "50k", "7k", "?", "$0.2500"],
			["2", "another's", "?", "41k", "?", "?", "?"],
			["3", "summary", "?", "1.25M", "950", "20.0 s", "$0.5000"],
		]);
		assert.deepEqual(
			[rows.length, ...rows[3].slice(1, 3), rows[3][6]],
			[4, "checkpoint", "manual", `$${cost.toFixed(4)}`],
		);
		assert.equal(rowOf(report, "Total"), `4 compactions, $${(0.75 + cost).toFixed(4)}, 1 of unknown cost`);
		assert.match(rowOf(report, "Time saved"), /^3\.0 min done in the background; you waited 2\d\.\d s$/);
	});

	test("leaves out other branches", async (t) => {
		const { pi } = await startCompacted(t, {});
		await pi.session.navigateTree(pi.compactions[0].parentId);
		assert.deepEqual(ledgerOf(await pi.command("ledger")), []);
	});

	test("counts as saved the time that ran in the background", async (t) => {
		const pi = await startPi(t);
		const release = pi.emulator.hold("native");
		await pi.approachThreshold();
		await backgroundStarted(pi);
		await sleep(500);
		release();
		await backgroundFinished(pi);
		await pi.crossThreshold();

		const report = await pi.command("ledger");
		const { elapsedMs, waitedMs } = pi.compactions[0].details;
		assert.equal(ledgerOf(report)[0][2], "threshold");
		assert.deepEqual(
			numbersIn(report, "Time saved"),
			[Math.max(0, elapsedMs - waitedMs), waitedMs].map((time) => Number((time / 1000).toFixed(1))),
		);
	});
});

test("every cost is counted once: the rows add up to Pi's total for the session", async (t) => {
	const pi = await startPi(t);
	async function assertAddsUp(label) {
		const report = await pi.command("ledger");
		const turns = pi.branch.reduce((sum, { message }) => sum + (message?.usage?.cost.total ?? 0), 0);
		const ours = ["Total", "Prepared", "Unused work", "Other costs"].flatMap((name) => dollarsIn(report, name));
		const shown = ours.reduce((sum, cost) => sum + cost, turns);
		assert.ok(Math.abs(shown - pi.session.getSessionStats().cost) < 0.0003, report);
		assert.ok(dollarsIn(report, label)[0] > 0.001, report);
		return report;
	}

	await pi.approachThreshold();
	await backgroundFinished(pi);
	assert.equal(rowOf(await assertAddsUp("Prepared"), "Unused work"), "none");
	await pi.restart();
	assert.equal(rowOf(await assertAddsUp("Prepared"), "Unused work"), "none");
	await pi.crossThreshold();
	assert.ok(pi.compactions[0].details.preparedId);
	assert.equal(rowOf(await assertAddsUp("Total"), "Unused work"), "none");

	await pi.approachThreshold();
	await backgroundFinished(pi, { since: 2 });
	await pi.compact("Instructions make the prepared result useless.");
	await assertAddsUp("Unused work");
	await pi.command("check");
	await assertAddsUp("Other costs");
});

test("a half that finished is unused work, and one that was cut short is of unknown cost", async (t) => {
	const pi = await startPi(t);
	pi.emulator.hold("native");
	await pi.approachThreshold();
	await backgroundStarted(pi);
	// Nothing shows that the summary has been read to its end, so this allows it ample time.
	await sleep(1500);
	await pi.use("other");

	const spent = pi.branch.find((entry) => entry.kind === "compaction_unused").usage.cost.total;
	const expected = `$${spent.toFixed(4)}, and 1 cancelled request of unknown cost`;
	assert.equal(rowOf(await pi.command("ledger"), "Unused work"), expected);
	await pi.restart();
	assert.equal(rowOf(await pi.command("ledger"), "Unused work"), expected);
});

describe("tokens are counted in place of dollars", () => {
	for (const route of ["codex", "anthropicLogin", "local"]) {
		test(`on ${route}`, async (t) => {
			const { pi } = await startCompacted(t, { route });
			const report = await pi.command("ledger");
			assert.doesNotMatch(report + (await pi.command("check")), /\$/);
			const billed = pi.compactions[0].usage;
			const [, cached, fresh] = numbersIn(report, "Total");
			assert.match(rowOf(report, "Total"), /cached \+ .* fresh tokens$/);
			assert.ok(Math.abs(cached - billed.cacheRead) <= billed.cacheRead / 100, report);
			assert.ok(Math.abs(fresh / (billed.input + billed.cacheWrite + billed.output) - 1) < 0.01, report);
		});
	}

	test("only for the part that a subscription covered", async (t) => {
		const { pi } = await startCompacted(t, {});
		await pi.use("codex");
		await pi.chat();
		await pi.compact();
		const paid = pi.compactions[0].usage.cost.total.toFixed(4);
		assert.match(
			rowOf(await pi.command("ledger"), "Total"),
			new RegExp(`^2 compactions, \\$${paid} \\+ [\\d.]+k cached \\+ [\\d.]+k? fresh tokens$`),
		);
	});
});

test("a native call that missed its deadline is counted as cancelled", async (t) => {
	const pi = await startPi(t, { settings: { requestTimeoutMs: 1000 } });
	await pi.chat();
	pi.emulator.hold("native");
	await pi.compact();
	assert.match(await pi.command("ledger"), /1 cancelled request of unknown cost/);
});
