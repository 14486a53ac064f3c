import { readFileSync, writeFileSync } from "node:fs";
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { type CompactionEntry, parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { randomSource } from "../scripts/random.ts";
import { notesOf } from "../src/storage/notes.ts";
import type { Arm } from "./arms.ts";
import type { Workload } from "./budget.ts";
import { drawCode, makeConversation, userMessage } from "./conversation.ts";
import { quizPrompt, readAnswers } from "./quiz.ts";
import { carriesCheckpoint, findFlaw } from "./sample.ts";
import { type Bench, ScratchSession } from "./scratch-session.ts";

export interface Check {
	name: "restart" | "replay" | "healing";
	result: "passed" | "failed" | "not applicable";
	detail: string;
}

export const LIVE_TEST_WORKLOAD: Workload = { compactions: 1, compacted: 8000, kept: 0 };
const SUBJECT = "release.code";
const OPAQUE_FIELD = /("(?:encrypted_content|signature)":")([^"]+)/g;

/** Plants a value and compacts. Then it asks for the value in new sessions, each on a copy of the file. */
export async function* runLiveTest(bench: Bench, arm: Arm, seed: number): AsyncGenerator<Check> {
	const code = drawCode(randomSource(`release ${seed}`));
	const { file, flaw } = await ScratchSession.use(bench, arm, async (session) => {
		await session.begin();
		session.append([
			...makeConversation(seed, 2 * LIVE_TEST_WORKLOAD.compacted).halves[0],
			userMessage("Cut the release and tell me its code. It is the one thing that I will ask for again."),
			// In a reply, where neither the record nor retained user text can carry it.
			fauxAssistantMessage(`The release is out, with ${SUBJECT} = ${code}`),
		]);
		return { file: session.file, flaw: findFlaw(arm, (await session.compact()).entry, session) };
	});
	if (flaw) return yield { name: "restart", result: "failed", detail: bench.account.describe(flaw) };

	async function check(name: Check["name"], edit: Edit, judge: Judge, detail: string): Promise<Check> {
		bench.progress(name);
		const problem = await ScratchSession.use(bench, { ...arm, file: copyOf(file, name, edit) }, judge).catch(
			(error) => {
				bench.budget.signal.throwIfAborted();
				return bench.account.describe(error);
			},
		);
		return { name, result: problem ? "failed" : "passed", detail: problem ?? detail };
	}
	const askForCode: Judge = async (session) => {
		const reply = await session.ask(quizPrompt([{ kind: "late", subject: SUBJECT, answer: code }]));
		return readAnswers(reply)?.get(SUBJECT) === code ? undefined : "the model did not know the planted value";
	};
	const onCheckpoint: Judge = async (session) =>
		(await askForCode(session)) ?? (carriesCheckpoint(session) ? undefined : "the checkpoint was not sent");
	const healed: Judge = async (session) => {
		// A refusal in words that no adapter knows heals at the second try.
		const problem = await askForCode(session).catch(() => askForCode(session));
		return notesOf(session.branch, "retired").length > 0 ? problem : "the damaged checkpoint was not refused";
	};

	yield await check("restart", (entry) => entry, askForCode, "a new session on the saved file knew the planted value");
	if (arm.form !== "checkpoint") {
		for (const name of ["replay", "healing"] as const)
			yield { name, result: "not applicable", detail: "no checkpoint" };
		return;
	}
	const withoutCode: Edit = (entry) => ({ ...entry, summary: entry.summary.replaceAll(code, "(left out)") });
	yield await check(
		"replay",
		withoutCode,
		onCheckpoint,
		"with the value taken out of the summary, the checkpoint gave it",
	);
	yield await check("healing", damaged, healed, "a damaged checkpoint was refused, and the summary gave the value");
}

type Edit = (entry: CompactionEntry) => CompactionEntry;
/** Resolves with what went wrong, if anything. */
type Judge = (session: ScratchSession) => Promise<string | undefined>;

function copyOf(file: string, name: string, edit: Edit): string {
	const copy = file.replace(/\.jsonl$/, `-${name}.jsonl`);
	const entries = parseSessionEntries(readFileSync(file, "utf8"));
	const lines = entries.map((entry) => `${JSON.stringify(entry.type === "compaction" ? edit(entry) : entry)}\n`);
	writeFileSync(copy, lines.join(""));
	return copy;
}

/** Changes the middle of what only the provider can read, and keeps its form. */
function damaged(entry: CompactionEntry): CompactionEntry {
	const details = JSON.stringify(entry.details).replace(OPAQUE_FIELD, (_match, field: string, sealed: string) => {
		const middle = sealed.length >> 1;
		return field + sealed.slice(0, middle) + (sealed[middle] === "A" ? "B" : "A") + sealed.slice(middle + 1);
	});
	return { ...entry, details: JSON.parse(details) };
}
