import { randomBytes } from "node:crypto";
import { contentText, fauxAssistantMessage, type Message, uuidv7 } from "@earendil-works/pi-ai";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import type { Adapter, Payload } from "../contract.ts";
import { Failure, type FailureKind, kindOf } from "../failure.ts";
import type { PiModel } from "../identity/route.ts";
import { appenderFor } from "../protocols/formats.ts";
import type { StoredCheckpoint } from "../storage/details.ts";
import { declined } from "../storage/result.ts";
import { isObject } from "../strings.ts";
import { inputTokens } from "../tokens.ts";
import { captureRequest } from "./line/capture.ts";
import type { Line } from "./line/line.ts";
import { askModel, callModel } from "./line/model-call.ts";
import { make } from "./make/make.ts";
import type { Source } from "./make/source.ts";
import type { Owners } from "./owners.ts";
import type { Order } from "./policy/plan.ts";

export interface CheckStep {
	name: "connect" | "compact" | "replay" | "recall";
	/** Absent if the step passed. */
	failure?: { kind: FailureKind; reason: string };
	cost: number;
}

export interface Check {
	steps: CheckStep[];
	/** How much of the summary's request was read from the cache, where a request had filled it. */
	cachedShare?: number;
}

/** Some protocols do nothing below about a thousand tokens, and some caches below four thousand. */
const FILLER_LINES = { checkpoint: 150, summary: 400 };

/** Plants a value in a made-up conversation, compacts it as any other, and looks for the value in the result. */
export async function checkRoute(
	{ lines, routes }: Owners,
	model: PiModel,
	adapter: Adapter | undefined,
): Promise<Check> {
	// Another session id keeps this apart from the conversation's cache and continuation.
	const line = lines.open(model, uuidv7());
	const check: Check = { steps: [] };
	async function step<Result>(name: CheckStep["name"], action: () => Promise<Result>): Promise<Result> {
		const costBefore = line.billed()?.cost.total ?? 0;
		const entry: CheckStep = { name, cost: 0 };
		check.steps.push(entry);
		try {
			return await action();
		} catch (error) {
			entry.failure = { kind: kindOf(error), reason: line.describe(error) };
			throw error;
		} finally {
			entry.cost = (line.billed()?.cost.total ?? 0) - costBefore;
		}
	}

	async function roundTrip(): Promise<void> {
		const code = `CHECK-${randomBytes(4).toString("hex")}`;
		const messages = plantedConversation(code, FILLER_LINES[adapter ? "checkpoint" : "summary"]);
		const payload = await step("connect", () =>
			adapter ? capture(line, model, adapter, messages) : send(line, model, messages),
		);
		const before = line.billed();
		const { summary, checkpoint } = await step("compact", () => compact(line, model, adapter, messages, payload));
		const after = line.billed();
		if (before && after)
			check.cachedShare = (after.cacheRead - before.cacheRead) / (inputTokens(after) - inputTokens(before) || 1);

		const answer =
			adapter && checkpoint ? await step("replay", () => replay(line, model, adapter, checkpoint)) : summary;
		await step("recall", async () => {
			if (!answer.includes(code)) throw new Failure("route", "the model did not recall the planted value");
		});
		if (adapter) routes.noteCheckPassed(model, adapter.id);
	}

	// The step that failed has recorded why.
	await lines.showProgress(line, "checking", roundTrip()).catch(() => undefined);
	lines.close(line, "compaction_check", "/provider-compaction check");
	return check;
}

async function capture(line: Line, model: PiModel, adapter: Adapter, messages: Message[]): Promise<Payload> {
	const connection = await line.connect(model);
	// This fails on a route that would really send the request.
	await line.race(line.connector.identify(connection, adapter));
	return (await line.race(captureRequest(connection, messages))).payload;
}

/** An ordinary turn, which fills the cache. Returns its payload, if the API shows it. */
async function send(line: Line, model: PiModel, messages: Message[]): Promise<Payload | undefined> {
	let payload: Payload | undefined;
	const onPayload = (built: unknown): undefined => {
		payload = isObject(built) ? built : undefined;
	};
	await callModel(line, await line.connect(model), { messages }, { onPayload });
	return payload;
}

async function compact(
	line: Line,
	model: PiModel,
	adapter: Adapter | undefined,
	messages: Message[],
	payload: Payload | undefined,
): Promise<{ summary: string; checkpoint: StoredCheckpoint | undefined }> {
	const order: Order = {
		model,
		writer: { type: "none" },
		instructions: undefined,
		density: 1,
		requestTokens: 0,
		native: adapter
			? { type: "wanted", adapter, maxTokens: model.contextWindow, retainedTokens: 0, priceFactor: 1 }
			: declined(),
		appender: appenderFor(model, adapter),
	};
	const source: Source = {
		request: payload && Promise.resolve({ payload, messages, carried: undefined }),
		previousSummary: undefined,
		prompts: () => new Set(),
		transcript: async () => ({ messages, thinkingLevel: undefined }),
	};
	const { summary, native } = await make(order, source, line);
	if (summary.status === "rejected") throw summary.reason;
	if (native.status === "rejected") throw native.reason;
	return { summary: summary.value, checkpoint: native.value?.checkpoint };
}

async function replay(line: Line, model: PiModel, adapter: Adapter, { state }: StoredCheckpoint): Promise<string> {
	const summary = convertToLlm([{ role: "compactionSummary", summary: "(none)", tokensBefore: 0, timestamp: 0 }]);
	const messages = [
		...summary,
		fauxAssistantMessage("Noted."),
		user("Recall the release code. Answer with the code alone."),
	];
	const payload = await capture(line, model, adapter, messages);
	const placed = adapter.projectReplay({
		payload,
		summaryText: contentText(summary[0]?.content ?? ""),
		state,
		keptReplies: 0,
	});
	if (!placed) throw new Failure("route", "the adapter could not place its checkpoint");
	return askModel(line, await line.connect(model), messages, placed);
}

/** The value is in a reply, where no retained user text can carry it past the checkpoint. */
function plantedConversation(code: string, lines: number): Message[] {
	const log = Array.from({ length: lines }, (_, line) => `Build step ${line + 1} finished without any warnings.`);
	return [
		user("Run the release build and tell me its release code. I will ask for that code again later."),
		fauxAssistantMessage(`${log.join("\n")}\n\nThe release code is ${code}.`),
		user("Thank you. Keep that exact code in mind."),
	];
}

function user(content: string): Message {
	return { role: "user", content, timestamp: 0 };
}
