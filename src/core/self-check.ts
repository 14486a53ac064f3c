import { randomBytes } from "node:crypto";
import { contentText, fauxAssistantMessage, type Message, uuidv7 } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Adapter, Payload } from "../contract.ts";
import { Failure, type FailureKind } from "../failure.ts";
import type { PiModel } from "../identity/route.ts";
import { makeCheckpoint } from "./job/native.ts";
import type { Session } from "./session.ts";
import { captureRequest, probe } from "./transport/capture.ts";
import { connect } from "./transport/connection.ts";
import { askModel } from "./transport/model-call.ts";
import { Work } from "./transport/work.ts";

export interface CheckStep {
	name: "connect" | "compact" | "replay" | "recall";
	/** Absent if the step passed. */
	failure?: { kind: FailureKind; reason: string };
	cost: number;
}

/** Some protocols do nothing below about a thousand tokens. */
const FILLER_LINES = 150;

/** Plants a value in a made-up conversation, compacts it, replays the checkpoint and asks for the value. */
export async function checkRoute(session: Session, model: PiModel, adapter: Adapter): Promise<CheckStep[]> {
	const work = new Work(session);
	const steps: CheckStep[] = [];
	async function step<Result>(name: CheckStep["name"], action: () => Promise<Result>): Promise<Result> {
		const costBefore = work.billed()?.cost.total ?? 0;
		const entry: CheckStep = { name, cost: 0 };
		steps.push(entry);
		try {
			return await work.race(action());
		} catch (error) {
			entry.failure = { kind: error instanceof Failure ? error.kind : "route", reason: work.describe(error) };
			throw error;
		} finally {
			entry.cost = (work.billed()?.cost.total ?? 0) - costBefore;
		}
	}

	async function roundTrip(): Promise<void> {
		const code = `CHECK-${randomBytes(4).toString("hex")}`;
		const messages = plantedConversation(code);
		const { connection, payload } = await step("connect", async () => {
			const opened = work.track(await connect(session, model));
			// Another session id keeps this apart from the conversation's cache and continuation.
			const apart = { ...opened, options: { ...opened.options, sessionId: uuidv7() } };
			await probe(session, apart, adapter);
			return { connection: apart, payload: (await captureRequest(apart, messages)).payload };
		});
		const { checkpoint } = await step("compact", () => {
			const budget = { retainedTokens: 0, prompts: new Set<string>() };
			return makeCheckpoint(work, connection, { adapter, source: { payload, messages }, budget });
		});
		const answer = await step("replay", () => {
			const summary = convertToLlm([{ role: "compactionSummary", summary: "(none)", tokensBefore: 0, timestamp: 0 }]);
			const replay = { summaryText: contentText(summary[0]?.content ?? ""), state: checkpoint.state, keptReplies: 0 };
			const onPayload = (built: unknown): Payload => {
				const placed = adapter.projectReplay({ ...replay, payload: built as Payload });
				if (!placed) throw new Failure("route", "the adapter could not place its checkpoint");
				return placed;
			};
			const question = [fauxAssistantMessage("Noted."), user("Recall the release code. Answer with the code alone.")];
			return askModel(work, connection, { messages: [...summary, ...question] }, { onPayload });
		});
		await step("recall", async () => {
			if (!answer.includes(code)) throw new Failure("route", "the model did not recall the planted value");
		});
	}

	const stopProgress = work.showProgress("checking");
	// The step that failed has recorded why.
	await roundTrip().catch(() => undefined);
	stopProgress();
	work.close("compaction_check", "/provider-compaction check");
	return steps;
}

/** The value is in a reply, where no retained user text can carry it past the checkpoint. */
function plantedConversation(code: string): Message[] {
	const log = Array.from(
		{ length: FILLER_LINES },
		(_, line) => `Build step ${line + 1} finished without any warnings.`,
	);
	return [
		user("Run the release build and tell me its release code. I will ask for that code again later."),
		fauxAssistantMessage(`${log.join("\n")}\n\nThe release code is ${code}.`),
		user("Thank you. Keep that exact code in mind."),
	];
}

function user(content: string): Message {
	return { role: "user", content, timestamp: 0 };
}
