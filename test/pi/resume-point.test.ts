import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { exchange } from "../support/history.ts";
import { besidePi, startPi } from "../support/pi.ts";
import { backgroundStarted } from "../support/requests.ts";
import { until } from "../support/until.ts";

const messagesOf = (pi) => pi.branch.filter(({ type }) => type === "message").length;
const firstReply = (pi) => pi.branch.find(({ message }) => message?.role === "assistant").id;

/** Ends near the threshold. With the extension, one half of a compaction is billed and the other is unanswered. */
async function whilePreparing(pi) {
	const release = pi.emulator.hold("native");
	await pi.workUpToThreshold();
	if (!pi.options.alone) await backgroundStarted(pi).then(() => sleep(200));
	return release;
}

function workOnElsewhere(pi) {
	const other = SessionManager.open(pi.session.sessionFile);
	for (const fact of ["LATER-1", "LATER-2"]) exchange(other, fact, 10);
}

describe("a resume opens the same branch as with Pi alone", () => {
	const scenes = {
		"after a look at an earlier point": (pi) => pi.session.navigateTree(firstReply(pi)),
		"after a look at an earlier point and at status": async (pi) => {
			await pi.session.navigateTree(firstReply(pi));
			if (!pi.options.alone) await pi.command("status");
		},
		"after a look at an earlier point and a check": async (pi, release) => {
			await pi.session.navigateTree(firstReply(pi));
			release();
			if (!pi.options.alone) await pi.command("check");
		},
		"when work went on in another terminal before this one was closed": workOnElsewhere,
		"when a result is finished after work went on in another terminal": async (pi, release) => {
			workOnElsewhere(pi);
			release();
			await sleep(300);
		},
	};
	for (const [name, play] of Object.entries(scenes)) {
		test(name, async (t) => {
			const { ours, alone } = await besidePi(t, {}, async (pi) => {
				await play(pi, await whilePreparing(pi));
				await pi.restart();
				return messagesOf(pi);
			});
			assert.equal(ours, alone);
			assert.ok(alone > 30);
		});
	}
});

test("what had to wait is written once the user works on that branch", async (t) => {
	const pi = await startPi(t);
	await whilePreparing(pi);
	await pi.session.navigateTree(firstReply(pi));
	assert.doesNotMatch(pi.file, /compaction_unused/);
	await pi.prompt();
	assert.match(pi.file, /compaction_unused/);
});

test("a note is written at once during a run, although another terminal has written since", async (t) => {
	const pi = await startPi(t);
	const release = await whilePreparing(pi);
	const finishTurn = pi.emulator.hold("turn");
	const turns = pi.emulator.all("turn").length;
	const prompting = pi.prompt();
	await until(() => pi.emulator.all("turn").length > turns);
	workOnElsewhere(pi);
	release();
	await until(() => pi.statuses.at(-1) === "compaction ready");
	const { file } = pi;
	finishTurn();
	await prompting;
	assert.match(file, /compaction:prepared/);
});
